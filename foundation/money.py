"""Currencies, and amounts of them as people read them."""

from decimal import Decimal, localcontext
from functools import cache

from babel.numbers import format_currency, get_currency_precision, get_currency_symbol, is_currency

_LOCALE = "en"
# Babel knows how many digits people write, which is none for many a currency whose minor unit is
# a hundredth, such as HUF or IDR. Only these have no minor unit, in ISO 4217 as at Stripe.
_WHOLE = "BIF CLP DJF GNF JPY KMF KRW PYG RWF VND VUV XAF XOF XPF"
# Providers and ISO 4217 differ on these, and a wrong guess is out by a hundredfold or more.
_DISPUTED = "IQD ISK MGA UGX"


def code_of(written: object) -> str:
    """The ISO 4217 code in upper case, or empty for anything that is not one."""
    code = written.strip().upper() if isinstance(written, str) else ""
    return code if len(code) == 3 and code.isascii() and _is_known(code) else ""


def digits_of(code: str) -> int | None:
    """How many digits of an amount in minor units come after the point, if that is certain."""
    if code in _DISPUTED.split():
        return None
    return 0 if code in _WHOLE.split() else get_currency_precision(code) or 2


def show(minor_units: Decimal, code: str) -> str:
    """As in $250.00 and ₩90,000. Nothing is rounded."""
    if (digits := digits_of(code)) is None:
        return f"{grouped(minor_units)} minor units of {code}"
    gap = " " if get_currency_symbol(code, _LOCALE)[-1].isalpha() else ""
    pattern = f"¤{gap}#,##0.{'0' * digits}".removesuffix(".")
    with localcontext(prec=len(f"{minor_units:f}") + digits):
        amount = minor_units.scaleb(-digits)
        return format_currency(
            amount, code, pattern, _LOCALE, currency_digits=False, decimal_quantization=False
        )


def grouped(amount: Decimal, digits: int = 0) -> str:
    """With the point moved left by `digits`. Nothing is rounded."""
    sign, figures, exponent = amount.as_tuple()
    whole, _, fraction = f"{Decimal((sign, figures, int(exponent) - digits)):,f}".partition(".")
    return f"{whole}.{fraction.rstrip('0').ljust(digits, '0')}".removesuffix(".")


@cache
def _is_known(code: str) -> bool:
    return is_currency(code)
