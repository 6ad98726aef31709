"""What a caller may ask for, and how a malformed request is explained."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from contracts.spelling import suggestion
from foundation.errors import INVALID_REQUEST, Refusal
from operations.errors import INVALID_KEY, KEY_REQUIRED

MAX_KEY_LENGTH = 255
MAX_LABEL_LENGTH = 255
MAX_INTENT_LENGTH = 10_000
_YEARS = range(1970, 3000)
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")

BodyT = TypeVar("BodyT", bound=BaseModel)


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _written_as_a_date(value: Any) -> Any:
    """A number may be seconds from now, seconds since 1970 or a date, so none is guessed at."""
    if isinstance(value, datetime):
        return value
    if not (isinstance(value, str) and _DATE.match(value.strip())):
        raise ValueError("must be a date and time with its zone, such as 2030-03-01T09:00:00Z")
    return value.strip()


def _within_reason(moment: datetime) -> datetime:
    if moment.year not in _YEARS:
        raise ValueError(f"must lie in the years {_YEARS[0]} to {_YEARS[-1]}")
    return moment.astimezone(UTC)


Label = Annotated[
    str,
    Field(max_length=MAX_LABEL_LENGTH),
    BeforeValidator(_number_as_text),
    AfterValidator(_without_nul),
    AfterValidator(str.strip),
]
Prose = Annotated[str, Field(max_length=MAX_INTENT_LENGTH), AfterValidator(_without_nul)]
Moment = Annotated[
    AwareDatetime, BeforeValidator(_written_as_a_date), AfterValidator(_within_reason)
]


class Body(BaseModel):
    """A JSON object in which a null is the same as an absent field."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        return {name: value for name, value in written.items() if value is not None}


class Submission(Body):
    tool: Label
    arguments: Annotated[Any, WithJsonSchema({"type": ["object", "string"]})]
    """An object that fits the tool's schema, or that object as a JSON string."""
    intent: Prose = ""
    """What the user wanted, in words. It informs people and authorises nothing."""
    run_id: Label = ""
    workflow_id: Label = ""
    on_behalf_of: Label = ""
    expires_at: Moment | None = None
    """Nothing is sent after this. Default: 7 days after it may first be sent."""
    not_before: Moment | None = None


class Conversation(Body):
    """Where a model made a call. Its key then counts only there, within the agent's `run_id`."""

    thread: Label = ""
    """Tells apart the conversations that share a `run_id`."""
    turn: Label = ""
    """Tells apart the turns that share a call's id. With it, the key is that id."""


class NewOperation(Submission):
    conversation: Conversation | None = None
    """Given for a model's call, whose key a model or a framework made up."""


def parse(model: type[BodyT], written: Any) -> BodyT:
    """Raises a Refusal that names the first bad field and never quotes its value."""
    if not isinstance(written, dict):
        raise Refusal(INVALID_REQUEST, "The body must be a JSON object.")
    try:
        return model.model_validate(written)
    except ValidationError as invalid:
        errors = invalid.errors(include_input=False, include_url=False)
    # A misspelt field is also a missing one; the misspelling is the more useful news.
    error = min(errors, key=lambda each: each["type"] != "extra_forbidden")
    field = ".".join(map(str, error["loc"]))[:100] or "body"
    complaint = {
        "missing": "is required.",
        "extra_forbidden": f"is not a field{suggestion(field, model.model_fields) or '.'}",
    }.get(error["type"], f"is invalid: {error['msg'].removeprefix('Value error, ')}.")
    raise Refusal(INVALID_REQUEST, f"`{field}` {complaint}", field=field)


def checked_key(key: Any) -> str:
    key = _number_as_text(key)
    if key is None or (isinstance(key, str) and not key.strip()):
        detail = "Send an Idempotency-Key: any text that is new for each intent."
        raise Refusal(KEY_REQUIRED, detail, field="Idempotency-Key")
    if not isinstance(key, str) or len(key) > MAX_KEY_LENGTH or not key.isprintable():
        detail = f"The Idempotency-Key must be printable text of up to {MAX_KEY_LENGTH} characters."
        raise Refusal(INVALID_KEY, detail, field="Idempotency-Key")
    return key.strip()
