"""What differs between two versions of a contract, and whether that weakens the tool.

Whatever cannot be shown to be safe is a weakening. `keys` classes every key of the format.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from contracts.approval_policy import NEED_APPROVAL_BY_DEFAULT
from contracts.changes import schemas, templates
from contracts.changes.judges import Edit
from contracts.changes.keys import CONNECTION, UNCLASSED, judge_of
from contracts.format import Contract, Guarantee, transports
from contracts.format.approval import Approval
from contracts.format.base import Section
from contracts.format.call import Idempotency
from contracts.templates import Compiled, Expression
from foundation.durations import format_duration

_LOWEST_FIRST = (Guarantee.UNVERIFIABLE, Guarantee.VERIFIED, Guarantee.KEYED)
_LONGEST_VALUE = 100


@dataclass(frozen=True)
class Difference:
    """`risk` says why it is a weakening, and is empty if it is none."""

    what: str
    risk: str = ""

    def __str__(self) -> str:
        return f"{self.what}: {self.risk}." if self.risk else f"{self.what}."


def differences(old: Contract, new: Contract) -> list[Difference]:
    """Every change of meaning. Respelling a value, or writing a default out, is none."""
    return [*_in_guarantee(old.guarantee, new.guarantee), *_in_section(old, new, "")]


def weakenings(old: Contract, new: Contract) -> list[str]:
    return [str(difference) for difference in differences(old, new) if difference.risk]


def make_the_same_call(one: Contract, other: Contract) -> bool:
    """Whatever their names, and however they read the answer."""
    if one.transport != other.transport or not _is_same(one.connection, other.connection):
        return False
    keys = transports.find(one.transport).request_model.model_fields
    return all(_is_same(getattr(one.call, key), getattr(other.call, key)) for key in keys)


def _in_guarantee(old: Guarantee, new: Guarantee) -> Iterator[Difference]:
    if old is new or Guarantee.READ in (old, new):
        return
    if _LOWEST_FIRST.index(new) > _LOWEST_FIRST.index(old):
        yield Difference(f"The guarantee rises from {old} to {new}")
    else:
        yield Difference(f"The guarantee falls from {old} to {new}", "less is promised")


def _in_section(before: Section, after: Section, prefix: str) -> Iterator[Difference]:
    olds, news = _values(before), _values(after)
    for key in olds | news:
        old, new, path = olds.get(key), news.get(key), prefix + key
        if _is_same(old, new):
            continue
        if path == "arguments":
            assert old is not None and new is not None
            yield from (Difference(*found) for found in schemas.differences(old, new))
        elif isinstance(old, Section) and isinstance(new, type(old)):
            inside = _in_section(old, new, f"{path}.")
            yield from _where_it_matters(inside, before, path)
        else:
            owner = type(before if key in olds else after)
            is_connection = key == getattr(owner, "transport", None)
            judge = CONNECTION if is_connection else judge_of(owner, key) or UNCLASSED
            risk = judge.risk if judge.weakens(Edit(old, new, before, after)) else ""
            yield Difference(f"`{path}` {_in_words(old, new)}", risk)


def _where_it_matters(
    found: Iterator[Difference], before: Section, path: str
) -> Iterator[Difference]:
    """No terms of approval are laxer than never asking."""
    if path != "approval" or not isinstance(before, Contract):
        return found
    policy = policy_in_force(before)
    asks_of_twins = before.duplicates and before.duplicates.then == "ask"
    if policy.when.source is not False or policy.tiers or asks_of_twins:
        return found
    return (Difference(it.what, it.risk if "on_behalf_of`" in it.what else "") for it in found)


def _values(section: Section) -> dict[str, Any]:
    """By key, what is in force, whether or not it is written."""
    fields = type(section).model_fields
    values = {field.alias or name: getattr(section, name) for name, field in fields.items()}
    if isinstance(section, Contract):
        values["approval"] = policy_in_force(section)
        values["duplicates"] = False if section.repeats_are_meant else section.duplicates
        values["currency"] = section.currency and (section.currency.fixed or section.currency)
    if isinstance(section, Idempotency):
        values["margin"] = section.margin
    return values


def policy_in_force(contract: Contract) -> Approval:
    by_default = contract.effect in NEED_APPROVAL_BY_DEFAULT
    return contract.approval or Approval(when=Expression(by_default))


def _is_same(old: Any, new: Any) -> bool:
    if isinstance(old, Section) and isinstance(new, Section):
        return _is_same(_values(old), _values(new))
    if isinstance(old, tuple) and isinstance(new, tuple):
        return len(old) == len(new) and all(map(_is_same, old, new))
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_is_same(old[key], new[key]) for key in old)
    if isinstance(old, Compiled) and isinstance(new, Compiled):
        return schemas.is_same(templates.meaning_of(old), templates.meaning_of(new))
    return schemas.is_same(old, new)


def _in_words(old: Any, new: Any) -> str:
    if new is None or new == ():
        return "is removed"
    if old is None or old == ():
        shown = _shown(new)
        return f"is set to {shown}" if shown else "is added"
    first, second = _shown(old), _shown(new)
    return f"changes from {first} to {second}" if first and second else "changes"


def _shown(value: Any) -> str:
    """Empty for a value that is too long for a sentence."""
    text = _written(value)
    if not (0 < len(text) <= _LONGEST_VALUE and text.isprintable()):
        return ""
    return f"`{text}`" if isinstance(value, str | Compiled) else text


def _written(value: Any) -> str:
    if isinstance(value, timedelta):
        return format_duration(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Section):
        value = value.model_dump(by_alias=True, exclude_unset=True, warnings=False)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_written(each)}" for key, each in value.items()) + "}"
    if isinstance(value, tuple | list | frozenset):
        return f"[{', '.join(map(_written, value))}]"
    return str(value)
