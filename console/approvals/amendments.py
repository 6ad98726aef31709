"""The form in which an approver changes a call's arguments, and the changes made so far."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from approvals import amending
from approvals.models import Amendment, Approval
from console.approvals import amounts
from contracts.arguments import decoded
from contracts.errors import INVALID_ARGUMENTS
from foundation import exact_json
from foundation.errors import Refusal
from operations import payloads
from operations.models import Operation

_LONGEST_LINE = 80


@dataclass(frozen=True)
class Field:
    op: Operation
    name: str

    @property
    def key(self) -> str:
        """An argument's name may be anything, and that of another field."""
        return f"argument-{self.name.encode().hex()}"

    @property
    def is_sensitive(self) -> bool:
        """Then it starts empty, so that no form, draft or browser keeps its value."""
        named = {path.split(".")[0] for path in payloads.sensitive_arguments(self.op)}
        whole = payloads.read(self.op).arguments.get(self.name)
        return bool(named & {self.name, "*"}) or whole != self._value

    @property
    def text(self) -> str:
        if self.is_sensitive or self._value is None:
            return ""
        if isinstance(self._value, str):
            return self._value
        return exact_json.dumps(self._value, ensure_ascii=False, indent=2)

    @property
    def is_long(self) -> bool:
        return len(self.text) > _LONGEST_LINE or bool(re.search("[\r\n]", self.text))

    @property
    def help(self) -> str:
        described = amounts.description_of(self.op.contract, self.name)
        shown = amounts.shown(self.op.contract, self.name, self._value, self.op.arguments)
        if self.is_sensitive:
            return f"{described} Leave it empty to keep it.".strip()
        return described if shown == self._value else f"{described} Now {shown}.".strip()

    def read(self, typed: str) -> Any:
        shape = self.op.contract.shape.fields.get(self.name)
        types = shape.types if shape else frozenset()
        if types - {"null"} == {"string"} or isinstance(self._value, str):
            return typed or None
        if "integer" in types and "number" not in types and re.search("[.,]", typed):
            # Whoever writes 5.00 for an amount in cents does not mean five of them.
            detail = f"`{self.name}` is a whole number, with no point or comma. {self.help}"
            raise Refusal(INVALID_ARGUMENTS, detail.strip(), field=self.name)
        if not typed.strip():
            return None
        # Where the schema names the type, the text is read as a model's would be.
        return typed if types else decoded(typed)

    @property
    def _value(self) -> Any:
        return self.op.arguments.get(self.name)


class Made(NamedTuple):
    amendment: Amendment
    differences: list[dict[str, Any]]
    # The page shows the call as it is now, which is then not what its approval was for.
    is_later: bool


def made_to(op: Operation, approval: Approval) -> list[Made]:
    def shown(name: str, arguments: dict[str, Any]) -> Any:
        value = arguments.get(name)
        return (
            "(not there)" if value is None else amounts.shown(op.contract, name, value, arguments)
        )

    if not op.amended_fingerprint:
        return []
    made, after = [], op.arguments or {}
    # Backwards, so that each amount is shown in the currency that it had.
    for each in op.amendments.select_related("person").reverse():
        before = after | (each.before or {})
        differences = [
            {"place": name, "before": shown(name, before), "after": shown(name, after)}
            for name in each.before or ()
        ]
        made.append(Made(each, differences, each.approval_id >= approval.id))
        after = before
    return made[::-1]


def fields_of(op: Operation) -> list[Field]:
    return [] if op.purged_at else [Field(op, name) for name in amending.editable(op)]


def changed_in(form: Mapping[str, Any], op: Operation) -> dict[str, Any]:
    """A field that was left alone changes nothing, whatever the browser did to its line breaks."""
    return {
        field.name: field.read(typed)
        for field in fields_of(op)
        if (typed := _lines(form.get(field.key, field.text))) != _lines(field.text)
    }


def _lines(text: str) -> str:
    return re.sub("\r\n?", "\n", text)
