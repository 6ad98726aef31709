"""The form in which an approver changes a call's arguments."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from approvals import amending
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
