"""From stored contracts to the ones that a drill runs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self
from uuid import uuid4

from assurance.drill.errors import NOT_A_SANDBOX
from connectors import calls, provider, runner
from connectors.calls import transport_of
from contracts import settings
from contracts.arguments import prepare
from contracts.format import Contract, Guarantee
from contracts.format.base import Location, Section, walk
from contracts.format.environment import NotConfigured
from contracts.format.sandbox import Sandbox
from contracts.loading.validation import build
from contracts.templates import Compiled, TemplateFailure
from foundation.durations import format_duration
from foundation.errors import Refusal

# What paces or gates calls says nothing about the provider, and would only make a drill wait.
# The sandbox has credentials of its own, and no customer's are used there.
_DROPPED = ("account", "duplicates", "target", "recheck", "webhook", "sandbox")
_TAGS = (("operation", "tag"), ("operation", "id"))
_ONE_STATE = r"(?!all$|any$)\w+"
_BRISK = {"first_delay": "200ms", "max_delay": "2s"}


@dataclass(frozen=True)
class Plan:
    contract: Contract
    # The compensating tool's contract, if it is applied and marks a sandbox too.
    offset: Contract | None
    # The longest that one check may take, in seconds.
    patience: float

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        offset = build(stored["offset"]) if stored["offset"] else None
        return cls(build(stored["contract"]), offset, stored["patience"])

    def dump(self) -> dict[str, Any]:
        offset = self.offset.document if self.offset else None
        return {"contract": self.contract.document, "offset": offset, "patience": self.patience}

    def sample(self, number: int = 0, *, drill_id: str = "") -> dict[str, Any]:
        """`sandbox.arguments`; from number 1 on, as one of `sandbox.samples` changes them."""
        sandbox, scope = self.sandbox, {"drill": {"id": drill_id or new_drill_id()}}
        arguments = sandbox.arguments.render(scope) if sandbox.arguments else {}
        return arguments | (sandbox.samples[number - 1].render(scope) if number else {})

    @property
    def sandbox(self) -> Sandbox:
        assert self.contract.sandbox
        return self.contract.sandbox

    @property
    def sample_numbers(self) -> range:
        return range(len(self.sandbox.samples) + 1)

    @property
    def calls_are_independent(self) -> bool:
        """Calls on one target must not overlap."""
        return not (self.contract.target or self.contract.precondition) or (
            self.sample() != self.sample()
        )

    def destination(self) -> str:
        """Where the drill will send. Raises Refusal for whatever would stop it from starting."""
        name = self.contract.name
        if self.contract.transport == runner.NAME:
            detail = f"{name} is a runner's function, which a drill has no way to call."
            raise Refusal(NOT_A_SANDBOX, detail)
        if self.contract.sandbox is None:
            raise Refusal(
                NOT_A_SANDBOX,
                f"The contract of {name} has no `sandbox` section, and a drill makes real effects. "
                f"Add one with its own `{self.contract.transport}` section and sample `arguments`.",
            )
        for number in self.sample_numbers:
            try:
                prepare(self.contract, self.sample(number))
            except (Refusal, TemplateFailure) as error:
                place = f"samples[{number - 1}]" if number else "arguments"
                detail = f"The `sandbox.{place}` of {name} do not fit the tool: {error}"
                raise Refusal(NOT_A_SANDBOX, detail) from None
        try:
            for contract in filter(None, (self.contract, self.offset)):
                _require_its_own_credentials(in_sandbox(contract))
            return calls.destination(in_sandbox(self.contract))
        except NotConfigured as error:
            raise Refusal(NOT_A_SANDBOX, f"The sandbox cannot be reached: {error}") from None


def _require_its_own_credentials(drilled: Contract) -> None:
    provider.require_credentials(drilled)
    if transport_of(drilled).borrows_an_account(drilled.connection):
        raise Refusal(
            NOT_A_SANDBOX,
            f"The `sandbox.{drilled.transport}` of {drilled.name} names no key, profile or "
            "endpoint, so the drill would use this host's own account, which may be the live one.",
        )


def limits(contract: Contract) -> Iterator[str]:
    """What no drill of this contract can establish, however it ends."""
    if contract.guarantee is not Guarantee.READ and not (
        contract.sandbox and contract.sandbox.ledger
    ):
        yield (
            "that no effect went unseen. With no `sandbox.ledger`, effects are counted from the "
            f"provider's answers{' and the lookup under test' if contract.lookup else ''}."
        )
    if contract.guarantee is not Guarantee.READ and contract.lookup:
        changes = "in any way but by the compensation" if contract.compensation else "at all"
        yield (
            f"that the lookup still lists an object that has changed {changes}. "
            "Many lists leave out what is closed, archived or renamed, unless asked not to."
        )
        yield "that it finds calls unlike the samples and their variants, or in a longer list."
    if contract.idempotency:
        yield f"that the provider keeps a key for {format_duration(contract.idempotency.window)}."
    if contract.webhook:
        yield "that webhooks arrive and can be read."
    yield "that production, under load, behaves as the sandbox did."


def new_drill_id() -> str:
    return uuid4().hex[:12]


def reads_the_tag(section: Section | list[Any] | None) -> bool:
    """Whether any of its templates or conditions reads `operation.tag` or `operation.id`."""
    return any(path in _TAGS for path, _ in _reads(section))


def arguments_read(section: Section | list[Any] | None) -> set[str]:
    return {str(path[1]) for path, _ in _reads(section) if path[0] == "args" and len(path) > 1}


def beside_the_tag(section: Section) -> set[str]:
    """The arguments that share a piece of text with the tag."""
    reads = list(_reads(section))
    tagged = {at for path, at in reads if path in _TAGS}
    return {str(path[1]) for path, at in reads if at in tagged and path[0] == "args" and path[1:]}


def request_of(contract: Contract) -> list[Any]:
    """The parts of the lookup that say which list to read."""
    fields = transport_of(contract).request_model.model_fields
    return [getattr(contract.lookup, name) for name in fields]


def state_asked_for(contract: Contract) -> str:
    """Like "state=open", if the lookup's query names the one state that it wants."""
    query = written(contract, "lookup").get("query")
    for name, value in query.items() if isinstance(query, dict) else ():
        if name.lower() in ("state", "status") and re.fullmatch(_ONE_STATE, str(value), re.I):
            return f"{name}={value}"
    return ""


def _reads(section: Section | list[Any] | None) -> Iterator[tuple[Location, Location]]:
    for at, value in walk(section):
        if isinstance(value, Compiled):
            yield from ((path, (*at, *within)) for path, within in value.reads)


def in_sandbox(contract: Contract, **changes: Any) -> Contract:
    """The contract with the sandbox's connection for the live one, and its claims intact."""
    document = written(contract)
    changes = {
        contract.transport: written(contract, "sandbox")[contract.transport],
        "approval": {"when": False},
        "retry": written(contract, "retry") | _BRISK,
        "reconcile": written(contract, "reconcile") | _BRISK,
        **dict.fromkeys(_DROPPED),
        **changes,
    }
    built = build({key: value for key, value in (document | changes).items() if value is not None})
    return settings.reading(built, contract.source)


def written(contract: Contract, *path: str) -> dict[str, Any]:
    """A section as its author wrote it, but with lower-case keys. Empty if there is none."""
    section = _lowered(contract.document)
    for key in path:
        section = _lowered(section.get(key) or {})
    return section


def _lowered(section: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in section.items()}
