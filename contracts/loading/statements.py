"""What can be wrong with a `statement` that is well formed."""

from collections.abc import Iterator

from contracts.format import Contract, Guarantee
from contracts.format.base import Location, walk
from contracts.templates import Compiled

_PERIOD = ("start", "end")


def statement_mistakes(contract: Contract) -> Iterator[tuple[Location, str]]:
    statement, lookup = contract.statement, contract.lookup
    if statement is None:
        return
    if contract.guarantee is Guarantee.READ:
        yield ("statement",), "lists effects, and a `read` has none"
    if statement.settle is None and not lookup:
        yield ("statement", "settle"), "is required where there is no lookup to take it from"
    settle = lookup.settle if lookup and statement.settle is None else statement.settle
    max_age = statement.max_age or (lookup.max_age if lookup else None)
    if settle and max_age and max_age <= settle:
        yield ("statement", "max_age"), "must be longer than `settle`"
    for name in contract.sensitive_in_answers:
        if statement.object_id and statement.object_id.mentions("item", *name.split(".")):
            yield ("statement", "object_id"), f"is stored unencrypted, and `{name}` is sensitive"
    if not statement.tag.mentions("item"):
        yield ("statement", "tag"), "must read `item`, as in item.metadata.tag"
    if lookup and not statement.outcomes and reads_a_call(lookup.outcomes):
        yield ("statement", "outcomes"), "is required where the lookup's read the operation"
    for at, value in walk(statement, ("statement",)):
        for path, within in value.reads if isinstance(value, Compiled) else ():
            if objection := _objection(contract, path):
                yield (*at, *within), objection


def reads_a_call(section: object) -> bool:
    """Whether it means something only for one operation."""
    templates = (value for _, value in walk(section) if isinstance(value, Compiled))
    return any(each.mentions("args") or each.mentions("operation") for each in templates)


def _objection(contract: Contract, path: Location) -> str:
    name, field = path[0], path[1] if len(path) > 1 else ""
    if name == "operation":
        return "a statement is about no one operation; use period.start and period.end"
    if name == "period" and field not in _PERIOD:
        return "a period has only period.start and period.end"
    if name == "args" and not field:
        return "must name the argument that it reads, as in args.repo"
    if name == "args" and any(each.split(".")[0] in (field, "*") for each in contract.sensitive):
        return f"names a list in the clear, so it cannot read the sensitive `{field}`"
    return ""
