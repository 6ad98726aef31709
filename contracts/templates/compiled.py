"""Templates and expressions, compiled once when a contract is read."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial, reduce
from operator import getitem
from typing import Any, ClassVar, cast

from jinja2 import TemplateError, TemplateRuntimeError, TemplateSyntaxError, Undefined, nodes
from jinja2.parser import Parser
from jinja2.runtime import Context
from pydantic_core import CoreSchema, core_schema

from contracts.templates.absence import Omitted, OmittedError
from contracts.templates.arithmetic import Quotient
from contracts.templates.sandbox import ENVIRONMENT, ESCAPE, as_text, require_room
from contracts.templates.syntax import Path, Rewriter, refuse_variables, spelled_path

Scope = Mapping[str, Any]
_Program = Callable[[Scope], Any]

MAX_SOURCE = 20_000
_LEFT_OUT = object()
_TRUTH_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_BRACED = re.compile(r"\{\{((?:(?!\}\}).)*)\}\}", re.DOTALL)


class TemplateFailure(Exception):
    """A template or expression could not be evaluated. The message holds none of its values."""

    def __init__(self, message: str, argument: str = "") -> None:
        super().__init__(message)
        # The argument at fault, where only one can be.
        self.argument = argument


class TemplateMistake(ValueError):
    """Each of `found` is a place within the value, and what is wrong there."""

    def __init__(self, *found: tuple[Path, str]) -> None:
        super().__init__("; ".join(message for _, message in found))
        self.found = found


class Compiled:
    """`source` is what the contract says, and `reads` pairs each field read with where it is."""

    json_schema: ClassVar[dict[str, Any]] = {}

    def __init__(self, source: Any) -> None:
        self.source = source
        self.reads: list[tuple[Path, Path]] = []
        self._program = self._compile(source)

    def _compile(self, source: Any) -> _Program:
        raise NotImplementedError

    def mentions(self, *start: str) -> bool:
        return any(path[: len(start)] == start for path, _ in self.reads)

    def sole_argument(self, at: Path = ()) -> str:
        """The argument that is read at this place, if just one is."""
        paths = [path for path, place in self.reads if place[: len(at)] == at]
        names = {str(path[1]) for path in paths if path[0] == "args" and len(path) > 1}
        return names.pop() if len(names) == 1 else ""

    def _run(self, scope: Scope) -> Any:
        try:
            return self._program(scope)
        except (TemplateError, TypeError, ZeroDivisionError) as error:
            raise TemplateFailure(str(error), self.sole_argument()) from None
        except Exception as error:
            # Other messages, such as that of int("x"), quote the value, which may be sensitive.
            message = f"a value does not fit ({type(error).__name__})"
            raise TemplateFailure(message, self.sole_argument()) from None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.source == other.source

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        return as_text(self.source)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.source!r})"

    def __deepcopy__(self, memo: Any) -> "Compiled":
        return self

    @classmethod
    def _validate(cls, value: Any, info: core_schema.ValidationInfo) -> "Compiled":
        """The context, if any, says what is wrong with reading a path, or returns None."""
        compiled = value if isinstance(value, cls) else cls(value)
        if objection := info.context:
            found = [(at, text) for path, at in compiled.reads if (text := objection(path))]
            if found:
                raise TemplateMistake(*found)
        return compiled

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        return core_schema.with_info_plain_validator_function(
            cls._validate,
            serialization=core_schema.plain_serializer_function_ser_schema(lambda it: it.source),
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: Any) -> dict[str, Any]:
        return dict(cls.json_schema)


class Template(Compiled):
    """Any JSON value whose strings may hold `{{ … }}`."""

    def render(self, scope: Scope) -> Any:
        """None if the whole value is left out."""
        value = self._run(scope)
        return None if value is _LEFT_OUT else value

    def _compile(self, source: Any, at: Path = ()) -> _Program:
        if isinstance(source, dict):
            fields = [
                (self._text(str(key), (*at, key)), self._compile(value, (*at, key)))
                for key, value in source.items()
            ]
            return lambda scope: {
                key(scope): value
                for key, field in fields
                if (value := field(scope)) is not _LEFT_OUT
            }
        if isinstance(source, list):
            members = [self._compile(value, (*at, index)) for index, value in enumerate(source)]
            return lambda scope: [v for member in members if (v := member(scope)) is not _LEFT_OUT]
        if not isinstance(source, str):
            return lambda scope: source
        if "{" in source:
            match self._parse(source, at).body:
                case [nodes.Output(nodes=[only])] if not isinstance(only, nodes.TemplateData):
                    with _mistakes(at):
                        return _leaving_out(_value_program(only))
        return self._text(source, at)

    def _text(self, source: str, at: Path) -> _Program:
        if "{{" not in source and "{%" not in source:
            with _mistakes(at):
                refuse_variables(source)
            return lambda scope: source
        tree = self._parse(source, at)
        with _mistakes(at):
            template = ENVIRONMENT.from_string(tree)

        def run(scope: Scope) -> str:
            pieces, size = [], 0
            for piece in template.root_render_func(_context(scope)):
                require_room(size := size + len(piece))
                pieces.append(piece)
            return "".join(pieces)

        return run

    def _parse(self, source: str, at: Path) -> nodes.Template:
        rewriter = Rewriter(lambda name: "<optional>" if name == "args" else None)
        with _mistakes(at):
            tree: nodes.Template = rewriter.visit(ENVIRONMENT.parse(_within_limit(source)))
        self.reads += [(path, at) for path in rewriter.paths if (path, at) not in self.reads]
        tree.set_lineno(1).set_environment(ENVIRONMENT)
        return tree


class TextTemplate(Template):
    """A template whose result is always text, even if it is one `{{ … }}`."""

    json_schema = {"type": "string"}

    def _compile(self, source: Any, at: Path = ()) -> _Program:
        if not isinstance(source, str):
            raise ValueError("must be text; put it in quotes")
        return self._text(source, at)

    def render_escaped(self, scope: Scope, escape: Callable[[str], str]) -> str:
        """Every interpolated value goes through `escape`; the contract's own text does not."""
        return str(self._run({**scope, ESCAPE: escape}))


class MappingTemplate(Template):
    """A mapping of templates, or one `{{ … }}` that yields a mapping."""

    json_schema = {"type": ["object", "string"]}

    def __init__(self, source: Any) -> None:
        if not isinstance(source, dict) and not _BRACED.fullmatch(str(source)):
            raise ValueError("must be a mapping of names to values")
        super().__init__(source)

    def render(self, scope: Scope) -> dict[str, Any]:
        value = super().render(scope)
        if not isinstance(value, dict | None):
            raise TemplateFailure(f"{self} is not a mapping")
        return value or {}


class Expression(Compiled):
    """A Jinja2 expression without braces, or a plain `true`, `false` or number.

    `path` is set if it is nothing but a field, like `response.json.id`.
    """

    json_schema = {"type": ["string", "boolean", "number"]}
    path: Path | None = None

    def __init__(self, source: Any) -> None:
        if isinstance(source, str):
            braced = _BRACED.fullmatch(source.strip())
            source = (braced[1] if braced else source).strip()
            source = _TRUTH_WORDS.get(source.lower(), source)
        super().__init__(source)

    def evaluate(self, scope: Scope) -> Any:
        return self._run(scope)

    def _soften(self, name: str) -> str | None:
        return None

    def _compile(self, source: Any) -> _Program:
        if isinstance(source, bool | int | float):
            return lambda scope: source
        if not isinstance(source, str):
            raise ValueError("must be an expression, such as args.amount > 100")
        rewriter = Rewriter(self._soften)
        with _mistakes(()):
            parser = Parser(ENVIRONMENT, _within_limit(source), state="variable")
            tree = parser.parse_expression()
            if not parser.stream.eos:
                parser.fail(f"unexpected {parser.stream.current.value!r}")
            self.path = spelled_path(tree)
            program = _value_program(rewriter.visit(tree))
        self.reads = [(path, ()) for path in rewriter.paths]
        return lambda scope: _plain(program(scope))


class Match(Expression):
    """A condition in which an absent or null field of `item` is simply unequal."""

    def _soften(self, name: str) -> str | None:
        return "<tag>" if name == "item" else None

    def _compile(self, source: Any) -> _Program:
        if not isinstance(source, str):
            return super()._compile(source)
        # First as written, so that a mistake is reported in the author's own words.
        super()._compile(source)
        return super()._compile(f"true if ({source}) else false")


def _within_limit(source: str) -> str:
    if len(source) > MAX_SOURCE:
        raise ValueError(f"a template may be {MAX_SOURCE:,} characters long at most")
    return source


@contextmanager
def _mistakes(at: Path) -> Iterator[None]:
    try:
        yield
    except TemplateSyntaxError as error:
        raise TemplateMistake((at, f"cannot be parsed: {error.message}")) from None
    except (RecursionError, SyntaxError, MemoryError):
        raise TemplateMistake((at, "is nested too deeply")) from None
    except ValueError as error:
        raise TemplateMistake((at, str(error))) from None


def _context(scope: Scope) -> Context:
    return Context(ENVIRONMENT, dict(scope), name=None, blocks={})


def _value_program(expression: nodes.Expr) -> _Program:
    tree = nodes.Template([nodes.Assign(nodes.Name("value", "store"), expression)])
    tree.set_lineno(1).set_environment(ENVIRONMENT)
    template = ENVIRONMENT.from_string(tree)

    def run(scope: Scope) -> Any:
        context = _context(scope)
        for _ in template.root_render_func(context):
            pass
        return context.vars["value"]

    is_softened = isinstance(expression, nodes.Filter) and expression.name in (
        "<optional>",
        "<tag>",
    )
    field = cast("nodes.Filter", expression).node if is_softened else expression
    path = field and spelled_path(field)
    return partial(_field, path, run) if path else run


def _field(path: Path, program: _Program, scope: Scope) -> Any:
    """Most templates are just a field. Only its absence takes Jinja to interpret."""
    try:
        value = reduce(getitem, path, scope)
    except (TypeError, LookupError):
        value = None
    return program(scope) if value is None else value


def _leaving_out(program: _Program) -> _Program:
    def run(scope: Scope) -> Any:
        try:
            value = program(scope)
            # Jinja itself yields a bare Undefined for `a if b` without `else`.
            return _LEFT_OUT if type(value) is Undefined else _plain(value)
        except OmittedError:
            return _LEFT_OUT

    return run


def _plain(value: Any) -> Any:
    """A copy that is JSON through and through."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return float(value) if isinstance(value, Quotient) else value
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, Mapping):
        return {as_text(k): _plain(v) for k, v in value.items() if not isinstance(v, Omitted)}
    if isinstance(value, list | tuple):
        return [_plain(member) for member in value if not isinstance(member, Omitted)]
    raise TemplateRuntimeError("the result is not a JSON value")
