"""The Jinja2 sandbox: values are plain data, and the work that a template can do is bounded."""

from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cached_property, partial, reduce, wraps
from typing import Any

from jinja2 import TemplateRuntimeError, Undefined, filters, pass_context
from jinja2.lexer import Lexer
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import SandboxedEnvironment

from contracts.templates import arithmetic
from contracts.templates.absence import Blank, Missing, Omitted, Untagged
from foundation import exact_json, money
from foundation.numbers import LongNumber, as_decimal, exact, is_in_range

MAX_OUTPUT = 4 * 1024 * 1024
MAX_LOOP = 10_000
# The scope's key for a function that interpolated values go through. No template can name it.
ESCAPE = "<escape>"
NULL_IN_TEXT = "null cannot be written into text"
refusing_null = ContextVar("refusing_null", default=False)

METHODS = frozenset(
    {"endswith", "get", "items", "keys", "lower", "lstrip", "rstrip", "split"}
    | {"startswith", "strip", "upper", "values"}
)
# Left out: those that are random, make markup, or multiply their input.
_STOCK_FILTERS = (
    "capitalize count first items last length list lower map max min reject rejectattr "
    "reverse select selectattr sort title trim truncate unique upper urlencode"
)
_TEXT_FILTERS = "capitalize format join lower string title trim truncate upper urlencode"


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON: `true`, never `True`. A number has no exponent."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and is_in_range(value):
        return f"{as_decimal(value):f}"
    return exact_json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_not_data)


def _not_data(value: Any) -> Any:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    raise TemplateRuntimeError(f"a {type(value).__name__} is not a JSON value")


def require_room(size: int) -> None:
    if size > MAX_OUTPUT:
        raise TemplateRuntimeError(f"the result would be longer than {MAX_OUTPUT:,} characters")


def _join(values: Any, separator: str = "") -> str:
    texts = [as_text(value) for value in values]
    require_room(len(texts) * len(separator))
    return separator.join(texts)


def _replace(text: str, old: str, new: str) -> str:
    require_room(text.count(old) * len(new))
    return text.replace(old, new)


def _money(minor_units: Any, currency: Any) -> str:
    """In a headline, what cannot be shown as money is still shown."""
    if isinstance(minor_units, bool) or not isinstance(minor_units, int | float):
        return as_text(minor_units)
    amount = as_decimal(minor_units) if is_in_range(minor_units) else None
    if amount is not None and (code := money.code_of(currency)):
        return money.show(amount, code)
    named = f" of {currency}" if isinstance(currency, str) else ""
    return f"{as_text(minor_units)} minor units{named}"


def _sum(values: Any, attribute: Any = None, start: Any = 0) -> Any:
    terms = [start, *map(filters.make_attrgetter(ENVIRONMENT, attribute), values)]
    kinds = set(map(type, terms))
    if kinds <= {int, float}:
        return arithmetic.total(terms) if float in kinds else sum(terms)
    return reduce(partial(_calculate, "+"), terms)


def _calculate(operator: str, left: Any, right: Any) -> Any:
    if isinstance(left, int | float) and isinstance(right, int | float):
        return arithmetic.calculate(operator, left, right)
    if operator == "%" and isinstance(left, str):
        values = right if isinstance(right, tuple) else (right,)
        return _making_text(arithmetic.formatted)(left, *values)
    if operator in ("+", "-"):
        return arithmetic.OPERATORS[operator](left, right)
    for operand in (left, right):
        if isinstance(operand, Undefined):
            operand._fail_with_undefined_error()
    raise TemplateRuntimeError(f"{operator} works on numbers only")


def _call_method(owner: Any, name: str, *arguments: Any) -> Any:
    if not isinstance(owner, str | Mapping):
        raise TemplateRuntimeError(f"a {type(owner).__name__} has no {name}()")
    result = getattr(owner, name)(*arguments)
    return list(result) if name in ("items", "keys", "values") else result


def _bounded_loop(values: Any) -> Any:
    if len(values) > MAX_LOOP:
        raise TemplateRuntimeError(f"a loop may run over {MAX_LOOP:,} values at most")
    return values


def _over_data(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a filter pass a blank on, fail on what is missing, and return lists."""
    position = 1 if hasattr(function, "jinja_pass_arg") else 0

    @wraps(function)
    def apply(*arguments: Any, **options: Any) -> Any:
        subject = arguments[position]
        if isinstance(subject, Blank):
            return subject
        if isinstance(subject, Undefined):
            subject._fail_with_undefined_error()
        result = function(*arguments, **options)
        return list(result) if isinstance(result, Iterator) else result

    return apply


def _making_text(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def apply(*arguments: Any, **options: Any) -> Any:
        if refusing_null.get():
            members = arguments[0] if function is _join else ()
            if any(value is None for value in (*arguments, *members)):
                raise TemplateRuntimeError(NULL_IN_TEXT)
        return function(*arguments, **options)

    return apply


def _failing_on_missing(test: Any) -> Callable[..., bool]:
    def apply(subject: Any, *arguments: Any) -> bool:
        if type(subject) is Missing:
            subject._fail_with_undefined_error()
        return bool(test(subject, *arguments))

    return apply


@pass_context
def _interpolate(context: Context, value: Any) -> str:
    if value is None and refusing_null.get():
        raise TemplateRuntimeError(NULL_IN_TEXT)
    text = "" if value is None or isinstance(value, Omitted) else as_text(value)
    escape = context.parent.get(ESCAPE)
    return escape(text) if escape else text


class _ExactLexer(Lexer):
    """Reads a number that a float would round as `("digits" | float)`."""

    def tokeniter(self, *arguments: Any, **options: Any) -> Iterator[tuple[int, str, str]]:
        for line, kind, text in super().tokeniter(*arguments, **options):
            if kind == "float" and isinstance(exact(text), LongNumber):
                yield from ((line, "operator", "("), (line, "string", f'"{text}"'))
                yield from ((line, "operator", "|"), (line, "name", "float"))
                kind, text = "operator", ")"
            yield line, kind, text


class DataEnvironment(SandboxedEnvironment):
    intercepted_binops = frozenset(arithmetic.OPERATORS)
    intercepted_unops = frozenset("-")

    @cached_property
    def lexer(self) -> Lexer:
        return _ExactLexer(self)

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Only keys and indexes, so `args.items` is the field and never the method."""
        if isinstance(obj, Undefined):
            return obj
        if isinstance(obj, LoopContext):
            return super().getattr(obj, argument)
        try:
            return obj[argument]
        except (TypeError, LookupError):
            return Missing(name=argument)

    getattr = getitem  # type: ignore[assignment]

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return _calculate(operator, left, right)

    def call_unop(self, context: Context, operator: str, arg: Any) -> Any:
        return arithmetic.calculate("-", 0, arg) if isinstance(arg, float) else -arg


def _environment() -> DataEnvironment:
    # The optimizer would run constant expressions while a contract is only being checked.
    made = DataEnvironment(
        undefined=Missing, finalize=_interpolate, keep_trailing_newline=True, optimized=False
    )
    own: dict[str, Callable[..., Any]] = {
        # Jinja's own `int` and `float` turn nonsense into 0, which would pass an approval limit.
        "int": arithmetic.to_int,
        "float": arithmetic.to_float,
        "abs": arithmetic.absolute,
        "round": arithmetic.rounded,
        "sum": _sum,
        "string": as_text,
        "tojson": lambda value: exact_json.dumps(value, default=_not_data),
        "fromjson": lambda text: exact_json.loads(text),
        "isotime": lambda epoch: f"{datetime.fromtimestamp(epoch, UTC):%Y-%m-%dT%H:%M:%SZ}",
        "money": _money,
        "join": _join,
        "replace": _replace,
        "format": arithmetic.formatted,
        "<method>": _call_method,
        "<loop>": _bounded_loop,
    }
    stock = {name: filters.FILTERS[name] for name in _STOCK_FILTERS.split()}
    every = stock | own
    every |= {name: _making_text(every[name]) for name in _TEXT_FILTERS.split()}
    made.filters = {name: _over_data(function) for name, function in every.items()} | {
        "default": filters.do_default,
        "<optional>": lambda value, name: Omitted(name) if isinstance(value, Missing) else value,
        "<tag>": lambda value, name: (
            Untagged(name=name) if value is None or isinstance(value, Missing) else value
        ),
    }
    tests = made.tests | {
        "none": lambda value: value is None or isinstance(value, Untagged),
        "divisibleby": lambda value, divisor: _calculate("%", value, divisor) == 0,
    }
    made.tests = {
        name: test if name in ("defined", "undefined") else _failing_on_missing(test)
        for name, test in tests.items()
        if not hasattr(test, "jinja_pass_arg")
    }
    made.globals.clear()
    return made


ENVIRONMENT = _environment()
