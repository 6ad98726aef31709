"""What the framework tool sets share: the tools that a model sees, and what it is told."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Self
from urllib.parse import urlencode

from oncely_client import digits, plans
from oncely_client.errors import DuplicateIntent, Refused
from oncely_client.exchange import Plan, Server
from oncely_client.inputs import Arguments, step_key
from oncely_client.results import Failed, NeedsApproval, Outcome, Tool, read_outcome

DEFAULT_WAIT = 20.0
LONGEST_NAME = 64

_SHOWN = (
    *("tool", "state", "reason", "detail", "effect", "settled", "guarantee"),
    *("result", "parts", "guidance"),
)
_ADVICE = {
    "invalid_arguments": "Nothing was sent. Correct the arguments and call again.",
    "duplicate_intent": "This call was not run: it was already asked for, as the earlier "
    "operation. Do not ask again, with other arguments or another tool: "
    "report the earlier operation's state.",
}
_GENERAL_ADVICE = "This call started nothing. Tell the user why; do not work around it."
_REPLAYED = "This call was already stored. Nothing was run again: this is what became of it."
_TOO_LATE = "A person rejected this call too late: it had been approved and sent."
# The model can do nothing about other refusals, such as a revoked key, so they stop the run.
_FOR_THE_MODEL = (400, 409, 413, 422)


@dataclass(frozen=True)
class ModelTool:
    """A tool as a model sees it. `contract` is its name in Oncely, or None for the status tool."""

    name: str
    description: str
    schema: dict[str, Any]
    contract: str | None


STATUS_TOOL = ModelTool(
    name="oncely_status",
    description="Find out what became of an earlier call. Use this instead of calling again.",
    schema={
        "type": "object",
        "properties": {"operation_id": {"type": "string"}},
        "required": ["operation_id"],
        "additionalProperties": False,
    },
    contract=None,
)


@dataclass(frozen=True)
class Place:
    """Where in a run a call was made. A replay must give the same one."""

    thread: str = ""
    turn: str = "first"

    @classmethod
    def of(cls, thread: object, prompts: Sequence[str], uses: int = 1) -> Self:
        """`prompts` are what the user said before the call, which is the `uses`th with its id.

        A thread that has no id is known by its first prompt. Messages' own ids and times are of
        no use, since a run that starts over after a crash gives them new ones.
        """
        return cls(
            _digest(list(prompts[:1]) if thread is None else str(thread)),
            _digest([list(prompts[-1:]), uses]),
        )


def _digest(value: object) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()


@dataclass(frozen=True)
class Reply:
    """What a model is told. `failed` is set only when it is certain that the call did nothing."""

    content: dict[str, Any]
    failed: bool = False
    held: bool = False

    @property
    def text(self) -> str:
        return digits.dumps(self.content, ensure_ascii=False)


@dataclass(frozen=True)
class Toolkit:
    server: Server
    wait: float
    on_behalf_of: str | None

    def offer(self) -> Plan[list[ModelTool]]:
        tools = yield from plans.tools(self.server)
        names = plain_names([tool.name for tool in tools])
        return [*map(_for_model, tools, names), STATUS_TOOL]

    def call(
        self,
        tool: ModelTool,
        arguments: Arguments,
        run_id: str,
        call_id: str,
        place: Place = Place(),
    ) -> Plan[Reply]:
        """`Unconfirmed` is left to stop the run: a replay keeps the call id, a model would not."""
        if tool.contract is None:
            return (yield from self._status(arguments))
        body = {"tool": tool.contract, "arguments": arguments, "conversation": vars(place)}
        try:
            answer = yield from self.server.ask(
                "POST",
                "operations",
                body=body | self._origin(run_id),
                key=step_key(run_id, call_id),
                wait=self.wait,
            )
        except Refused as refused:
            if refused.status not in _FOR_THE_MODEL:
                raise
            return (yield from self._explain(refused))
        is_replay = answer.replayed and not answer.follows_a_loss
        return _reply(read_outcome(answer.document), {"replayed": _REPLAYED} if is_replay else {})

    def find(
        self, contract: str, run_id: str, call_id: str, place: Place | None
    ) -> Plan[list[Outcome]]:
        """What is stored under a call's id, newest first. It starts nothing."""
        query = {"tool": contract, "key": step_key(run_id, call_id), **self._origin(run_id)}
        query |= vars(place) if place else {}
        answer = yield from self.server.ask("GET", f"operations?{urlencode(query)}")
        return [read_outcome(document) for document in answer.document["results"]]

    def reject(self, contract: str, run_id: str, call_id: str, place: Place) -> Plan[Reply | None]:
        """Cancels a call that a person has rejected in the framework, if it was ever stored."""
        found = yield from self.find(contract, run_id, call_id, place)
        return (yield from self.cancel(found[0].id)) if found else None

    def cancel(self, operation_id: str) -> Plan[Reply]:
        """Unless the reply is `failed`, the call was approved in Oncely and sent before this."""
        outcome = yield from plans.cancel(self.server, operation_id)
        return _reply(outcome, {} if isinstance(outcome, Failed) else {"rejected": _TOO_LATE})

    def _origin(self, run_id: str) -> dict[str, str]:
        return {"run_id": run_id, "on_behalf_of": self.on_behalf_of or ""}

    def _explain(self, refused: Refused) -> Plan[Reply]:
        content: dict[str, Any] = {
            "refused": refused.code,
            "detail": refused.detail,
            "guidance": _ADVICE.get(refused.code, _GENERAL_ADVICE),
        }
        if not (isinstance(refused, DuplicateIntent) and refused.operation_id):
            return Reply(content, failed=True)
        earlier = yield from self._status({"operation_id": refused.operation_id})
        return Reply(content | {"earlier": earlier.content})

    def _status(self, arguments: Arguments) -> Plan[Reply]:
        try:
            named = json.loads(arguments) if isinstance(arguments, str) else arguments
            outcome = yield from plans.get(self.server, named["operation_id"], wait=self.wait)
        except (ValueError, KeyError, TypeError):
            detail = "Pass the operation_id that an earlier call returned."
            return Reply({"refused": "invalid_arguments", "detail": detail}, failed=True)
        except Refused as refused:
            if refused.status != 404:
                raise
            return Reply({"refused": refused.code, "detail": refused.detail}, failed=True)
        return Reply(_shown(outcome))


def _reply(outcome: Outcome, notes: dict[str, str]) -> Reply:
    return Reply(
        _shown(outcome) | notes,
        failed=isinstance(outcome, Failed),
        held=isinstance(outcome, NeedsApproval),
    )


def _shown(outcome: Outcome) -> dict[str, Any]:
    shown = {"operation_id": outcome.id} | {name: outcome.document[name] for name in _SHOWN}
    return shown | ({"amendment": outcome.document["amendment"]} if outcome.amendment else {})


def plain_names(names: Sequence[str]) -> list[str]:
    """Model APIs take only letters, digits, `_` and `-`. Names that would clash get a suffix."""
    plain = [re.sub(r"[^A-Za-z0-9_-]|^(?=[0-9])", "_", name)[:LONGEST_NAME] for name in names]
    takers = Counter([STATUS_TOOL.name, *plain])
    return [
        short if takers[short] == 1 else _with_suffix(short, name)
        for short, name in zip(plain, names, strict=True)
    ]


def _with_suffix(short: str, name: str) -> str:
    suffix = "_" + sha256(name.encode()).hexdigest()[:8]
    return short[: LONGEST_NAME - len(suffix)] + suffix


def _for_model(tool: Tool, name: str) -> ModelTool:
    description = f"{tool.description} Follow the `guidance` in the result.".strip()
    return ModelTool(name, description, tool.model_schema or tool.input_schema, tool.name)
