"""How a contract names a currency."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator

from contracts.templates import Expression, Scope, TemplateFailure
from foundation import money


def _known(written: Any) -> str:
    if not (code := money.code_of(written)):
        raise ValueError("must be a currency's three-letter code, such as usd")
    return code


Code = Annotated[str, AfterValidator(_known)]


class Currency(Expression):
    """An expression, or a plain code. `fixed` is the code, if every call has the same."""

    json_schema = {"type": "string"}
    fixed = ""

    def _compile(self, source: Any) -> Callable[[Scope], Any]:
        is_a_word = isinstance(source, str) and re.fullmatch(r"\w+", source)
        program = super()._compile(repr(source) if is_a_word else source)
        if not self.reads:
            self._program = program
            self.fixed = _known(self.code({}))
        return program

    def code(self, scope: Scope) -> str:
        """Empty if it cannot be evaluated, or names no currency."""
        try:
            return self.fixed or money.code_of(self.evaluate(scope))
        except TemplateFailure:
            return ""
