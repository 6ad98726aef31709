"""What Oncely answers. Each outcome is its own type, so that none can pass for another."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NoReturn

Json = Mapping[str, Any]


@dataclass(frozen=True)
class Approval:
    id: str
    digest: str
    expires_at: datetime


@dataclass(frozen=True)
class Amendment:
    """The arguments that a person changed, before and after. None stands for an absent one."""

    asked: Json
    changed_to: Json
    comment: str


@dataclass(frozen=True, kw_only=True)
class Operation:
    """What every outcome has. `document` is the server's whole answer."""

    id: str
    tool: str
    state: str
    reason: str
    effect: str
    settled: bool
    guarantee: str
    guidance: str
    replayed: bool
    document: Json = field(repr=False)

    @property
    def amendment(self) -> Amendment | None:
        """Set if what is sent is not quite what was asked."""
        made = self.document.get("amendment")
        return Amendment(made["asked"], made["changed_to"], made["comment"]) if made else None

    def __bool__(self) -> NoReturn:
        raise TypeError("An operation is neither true nor false: use isinstance(it, Succeeded).")


class Succeeded(Operation):
    """The effect is established."""

    @property
    def result(self) -> Any:
        """The provider's answer."""
        return self.document["result"]


class Failed(Operation):
    """Proven to have had no effect: refused, rejected, cancelled or expired."""


class NeedsApproval(Operation):
    """Held until a person decides. Once approved, Oncely sends it without being asked again."""

    @property
    def approval(self) -> Approval:
        held = self.document["approval"]
        return Approval(held["id"], held["digest"], datetime.fromisoformat(held["expires_at"]))


class Pending(Operation):
    """Queued, on its way, being finished by the provider, or being offset."""


class Unknown(Operation):
    """It may have happened. Oncely or a person is finding out, so never send it another way."""

    @property
    def case_id(self) -> str | None:
        """Set once a person has been asked."""
        case = self.document["case"]
        return str(case["id"]) if case else None


class Compensated(Operation):
    """It happened, and another operation has offset it."""


Outcome = Succeeded | Failed | NeedsApproval | Pending | Unknown | Compensated

_BY_STATE: dict[str, type[Outcome]] = {
    "succeeded": Succeeded,
    "failed_without_effect": Failed,
    "cancelled_before_dispatch": Failed,
    "awaiting_approval": NeedsApproval,
    "planned": Pending,
    "ready": Pending,
    "dispatching": Pending,
    "accepted": Pending,
    "compensation_pending": Pending,
    "compensating": Pending,
    "compensated": Compensated,
}


def read_outcome(document: Json, *, replayed: bool = False) -> Outcome:
    """Every other state is `Unknown`, including any that a newer server may add."""
    return _BY_STATE.get(document["state"], Unknown)(
        id=document["id"],
        tool=document["tool"],
        state=document["state"],
        reason=document["reason"],
        effect=document["effect"],
        settled=document["settled"],
        guarantee=document["guarantee"],
        guidance=document["guidance"],
        replayed=replayed,
        document=document,
    )


@dataclass(frozen=True)
class Workflow:
    """`steps` maps each step's name to its operation, or to None while it has none."""

    id: str
    state: str
    settled: bool
    guidance: str
    steps: Mapping[str, Outcome | None]
    points_of_no_return: tuple[str, ...]

    def __bool__(self) -> NoReturn:
        raise TypeError("A workflow is neither true nor false: look at its state.")


def read_workflow(document: Json) -> Workflow:
    return Workflow(
        id=document["id"],
        state=document["state"],
        settled=document["settled"],
        guidance=document["guidance"],
        steps={
            step["name"]: read_outcome(step["operation"]) if step["operation"] else None
            for step in document["steps"]
        },
        points_of_no_return=tuple(document["points_of_no_return"]),
    )


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    effect: str
    guarantee: str
    promise: str
    input_schema: dict[str, Any]
    version: int
    compensable: bool
    lookup_standing: str | None = None
    model_schema: dict[str, Any] | None = None
