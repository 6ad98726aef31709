"""How an effect is offset, and what an operator needs for a case."""

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import Field

from contracts.format.base import (
    AnyCase,
    Expression,
    MappingTemplate,
    OneOrMany,
    PositiveDuration,
    Section,
    TextTemplate,
)
from contracts.format.currency import Code

_Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Compensation(Section):
    scope = {"*": ("parts",)}

    tool: str
    arguments: MappingTemplate
    residual: str = ""
    """What remains after the effect is offset."""
    when: Expression | None = None
    """The effect can be offset only if this holds."""
    within: PositiveDuration | None = None
    """How long after the first attempt an offset may still be sent."""
    deadline: PositiveDuration = timedelta(hours=24)
    """How long an offset may take, its approval included, before a case is opened."""
    on_partial: bool = False
    """Offset a partial effect at once, in place of opening a case."""


class Recovery(Section):
    dashboard: TextTemplate | None = None
    """A link into the provider's dashboard."""
    priority: Annotated[Literal["urgent", "high", "normal", "low"], AnyCase] | None = None
    """Where a case starts, in place of what the tool's `effect` implies."""
    large_amount: _Amount | dict[Code, _Amount] = 100_000
    """From this `amount` up, a case starts one priority higher. One number, or one by currency."""
    target: PositiveDuration | None = None
    """How soon a case should be closed, in place of its priority's service target."""
    abandon_policies: Annotated[tuple[str, ...], OneOrMany] = ("write_off",)
    """The policies under which two people may give up on a case. With none, they may not."""
