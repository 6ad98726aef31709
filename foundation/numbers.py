"""Numbers that keep their digits.

A float stands for the decimal that it prints as: 19.99 is 19.99, not the binary fraction near it.
A number that no float prints as is a `LongNumber`.
"""

import math
import operator
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from typing import Any, Self

# From here on, floats skip integers.
EXACT_INTEGERS = 2**53
# After the point.
MAX_DIGITS = 1000
_PLAIN = frozenset([str, int, bool, type(None)])


def _comparison(holds: Callable[[Any, Any], Any]) -> Callable[["LongNumber", Any], bool]:
    def compare(self: "LongNumber", other: Any) -> Any:
        if not isinstance(other, int | float | Decimal) or as_decimal(other).is_nan():
            return NotImplemented
        return holds(self.decimal, as_decimal(other))

    return compare


class LongNumber(float):
    """Prints and compares with every digit. Plain arithmetic on it uses the nearest float."""

    decimal: Decimal

    def __new__(cls, decimal: Decimal) -> Self:
        made = super().__new__(cls, decimal)
        sign, digits, exponent = decimal.as_tuple()
        kept = len(bytes(digits).rstrip(b"\0"))
        made.decimal = Decimal((sign, digits[:kept], int(exponent) + len(digits) - kept))
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return LongNumber, (self.decimal,)

    def __repr__(self) -> str:
        short = super().__repr__()
        return short if Decimal(short) == self.decimal else str(self.decimal).lower()

    def __hash__(self) -> int:
        return hash(self.decimal)

    def __bool__(self) -> bool:
        return bool(self.decimal)

    def is_integer(self) -> bool:
        return self.decimal == self.decimal.to_integral_value()

    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)


def exact(written: str | Decimal) -> float:
    """The number as written. One beyond a float's range is not finite."""
    nearest = float(written)
    if repr(nearest) == written and abs(nearest) < EXACT_INTEGERS:
        return nearest
    try:
        decimal = Decimal(written)
    except InvalidOperation:
        return math.nan
    # Python compares a float with an integer by its binary value, so a large one must be that.
    meant = Decimal(repr(nearest))
    is_faithful = meant == decimal and (abs(nearest) < EXACT_INTEGERS or meant == Decimal(nearest))
    return nearest if is_faithful or not decimal.is_finite() else LongNumber(decimal)


def as_decimal(number: float | Decimal) -> Decimal:
    return Decimal(repr(number) if isinstance(number, float) else number)


def is_in_range(number: float) -> bool:
    if not math.isfinite(number):
        return False
    return type(number) is not LongNumber or -int(number.decimal.as_tuple().exponent) <= MAX_DIGITS


def holds_long_number(value: Any) -> bool:
    if isinstance(value, dict):
        value = value.values()
    elif not isinstance(value, list | tuple):
        return type(value) is LongNumber
    for member in value:  # noqa: SIM110  (twice as fast as `any`, and every write comes this way)
        if type(member) not in _PLAIN and holds_long_number(member):
            return True
    return False


def with_floats(value: Any, change: Callable[[float], Any]) -> Any:
    """A copy of a JSON value in which each float, long or not, has been through `change`."""
    if isinstance(value, dict):
        return {name: with_floats(member, change) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [with_floats(member, change) for member in value]
    return change(value) if isinstance(value, float) else value


def with_integers(value: Any) -> Any:
    """A copy in which `25.0` is `25`, and `1e22` is a one and its zeros."""
    return with_floats(
        value, lambda n: int(as_decimal(n)) if math.isfinite(n) and n.is_integer() else n
    )
