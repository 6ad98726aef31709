"""What a runner and Oncely say to each other. Times are durations, so no two clocks need agree."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal
from uuid import UUID

from cryptography.fernet import InvalidToken
from pydantic import BaseModel, Field

from contracts.answers import Cause, Outcome
from contracts.responses import Response
from foundation import exact_json
from foundation.errors import INVALID_REQUEST, Refusal
from operations.models import Operation, Runner
from operations.requests import Body, Label, Prose
from tenants import vault
from tenants.models import DataKey

MOST_SLOTS = 1000
_Room = Annotated[int, Field(ge=0, le=MOST_SLOTS)]


class Publication(Body):
    contracts: list[dict[str, Any]]


class Report(Body):
    number: Annotated[int, Field(ge=0, lt=2**63)]
    holding: Annotated[list[Prose], Field(max_length=MOST_SLOTS)] = []
    """The ticket of each call that the process has collected, and not yet answered for."""
    is_last: bool = False


class Collection(Body):
    process: UUID
    tools: dict[Label, list[Label]]
    """By tool, the functions that the process offers and, as `args.NAME`, what they take."""
    calls: _Room = 0
    reads: _Room = 0
    report: Report | None = None


class Reply(Body):
    """How a function ended."""

    ticket: Prose
    outcome: Literal["returned", "nothing_done", "raised", "not_started"]
    result: Any = None
    detail: Prose = ""
    retry_after: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    read_the_tag: bool = False
    revision: Label = ""
    """Of the function that ran."""

    def as_response(self) -> Response:
        if self.outcome == "returned":
            return Response(
                outcome=Outcome.SUCCEEDED, is_stated=True, json=self.result, detail=self.detail
            )
        outcome, cause = {
            "nothing_done": (Outcome.FAILED, Cause.REJECTED),
            "raised": (Outcome.UNKNOWN, Cause.SERVER_ERROR),
            "not_started": (Outcome.RETRY, Cause.NOT_SENT),
        }[self.outcome]
        if outcome is Outcome.FAILED and self.retry_after is not None:
            outcome, cause = Outcome.RETRY, Cause.RATE_LIMITED
        return Response(
            outcome=outcome,
            cause=cause,
            detail=self.detail,
            retry_after=self.retry_after,
            takes_rules=False,
        )


class Ticket(BaseModel):
    """Goes out sealed with a task and comes back with its answer, so any process can take that."""

    runner_id: int
    # The attempt's, or the read's.
    id: UUID
    # The rest is for a call alone.
    operation_id: UUID | None = None
    # A call that the database lost comes back with a new id, and the same tag.
    tag: str = ""
    number: int = 0
    under_key: bool = False
    tool_was_healthy: bool = True

    def sealed(self) -> str:
        return vault.seal(self.model_dump_json().encode())

    @classmethod
    def open(cls, runner: Runner, sealed: str) -> "Ticket | None":
        try:
            ticket = cls.model_validate_json(vault.unseal(sealed))
        except (InvalidToken, ValueError, DataKey.DoesNotExist):
            return None
        return ticket if ticket.runner_id == runner.pk else None


@dataclass(frozen=True)
class Task:
    ticket: str
    tool: str
    function: str
    arguments: dict[str, Any]
    operation: dict[str, str]
    # Seconds, from when the runner sent the request that this answers.
    start_within: float
    timeout: float


def about(op: Operation) -> dict[str, str]:
    """What `current()` tells a function."""
    return {
        "operation_id": str(op.id),
        "tag": op.tag,
        "provider_key": op.provider_key,
        "on_behalf_of": op.on_behalf_of,
        "account": op.account,
        "traceparent": op.traceparent,
    }


def seal(value: Any) -> str:
    return vault.seal(exact_json.dumps(value).encode())


def unseal(sealed: str) -> Any:
    return exact_json.loads(vault.unseal(sealed))


def not_its_ticket() -> Refusal:
    return Refusal(INVALID_REQUEST, "`ticket` is not one that this runner got.", field="ticket")
