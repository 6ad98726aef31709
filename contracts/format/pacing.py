"""How often, how fast and for how long a tool is called."""

from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from contracts.format.base import AnyCase, Count, Duration, OneOrMany, PositiveDuration, Section
from contracts.templates import Expression, TemplateFailure


class Backoff(Section):
    first_delay: Duration = timedelta(seconds=1)
    max_delay: Duration = timedelta(minutes=5)
    deadline: PositiveDuration = timedelta(hours=1)

    @model_validator(mode="after")
    def _delays_agree(self) -> Self:
        if (
            self.first_delay > self.max_delay
            and {"first_delay", "max_delay"} <= self.model_fields_set
        ):
            raise ValueError("`first_delay` is longer than `max_delay`")
        return self


class Retry(Backoff):
    """Bounds on sending again. The deadline runs from the first attempt."""

    attempts: Count = 5


class Reconcile(Backoff):
    """Bounds on finding out. The deadline runs from the first doubt."""

    pending: PositiveDuration = timedelta(days=7)
    """How long an acknowledged call may stay unfinished."""


class Rate(Section):
    count: Count
    per: PositiveDuration = timedelta(seconds=1)


class Circuit(Section):
    """After so many failures in a row, sends wait."""

    failures: Count = 10
    cool_down: PositiveDuration = timedelta(seconds=10)


class Limits(Section):
    """Per tool and account, shared by all workers."""

    concurrency: Count | None = None
    rate: Rate | None = None
    retries: Rate = Field(default_factory=lambda: Rate(count=100))
    circuit: Circuit = Field(default_factory=Circuit)


class Duplicates(Section):
    """Catches an agent that asks again under a new key."""

    same: Annotated[tuple[str, ...], OneOrMany]
    """Arguments, each with any filters that say what counts as the same: `owner | lower`."""
    within: PositiveDuration = timedelta(hours=24)
    then: Annotated[Literal["refuse", "ask"], AnyCase] = "refuse"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(entry.partition("|")[0].strip() for entry in self.same)

    @cached_property
    def filters(self) -> dict[str, Expression]:
        """By argument, an expression over `value`. Raises TemplateMistake."""
        parts = (entry.partition("|") for entry in self.same)
        return {name.strip(): Expression(f"value | {rest}") for name, bar, rest in parts if bar}

    def compared(self, name: str, value: Any) -> Any:
        """What counts of an argument: all of it, if its filters cannot take it."""
        if name in self.filters:
            with suppress(TemplateFailure):
                return self.filters[name].evaluate({} if value is None else {"value": value})
        return value
