"""What an operation's lines in a statement mean, beside what is known of it. Pure."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from contracts.answers import Observation, Outcome
from contracts.classification import value_or_none
from contracts.format import Contract
from operations.knowledge import UNNAMED, Knowledge
from operations.states import WITHOUT_EFFECT, State
from reconciliation.models import Difference

Kind = Difference.Kind

_WORDS = {Outcome.ACCEPTED: "pending", Outcome.UNKNOWN: "in a state that no rule reads"}
# `connectors.scrubbing` puts this in an id, in place of a sensitive value.
_MASKED = "[#"


class Found(NamedTuple):
    kind: Kind
    object_id: str
    detail: str


@dataclass
class Comparison:
    differences: list[Found] = field(default_factory=list)
    # What the operation should learn from.
    evidence: list[Observation] = field(default_factory=list)
    # The objects whose state differs from ours. That counts only if ours is not the newer word.
    disputed: list[str] = field(default_factory=list)
    # A listed object was taken for one that the answer gave another id.
    is_by_guess: bool = False

    def settle_nothing(self) -> None:
        """For a statement that shows that there is an object, and not whether all was done."""
        if not self.differences:
            self.evidence = [replace(each, outcome=Outcome.UNKNOWN) for each in self.evidence]


def word_for(outcome: str) -> str:
    return _WORDS.get(Outcome(outcome), str(outcome))


def can_tell(contract: Contract) -> frozenset[Outcome]:
    """The states that its statement's rules can give. With no rules it shows only what exists."""
    assert contract.statement
    rules = contract.statement.outcomes or (contract.lookup.outcomes if contract.lookup else ())
    return frozenset(rule.outcome for rule in rules)


def may_be_unfinished(
    contract: Contract, line: Observation, told_apart: Collection[Outcome]
) -> bool:
    """Whether the object may be in a state that the call's rules know, and the statement's not."""
    rules = (*contract.call.outcomes, *(contract.status.outcomes if contract.status else ()))
    if Outcome.PARTIAL not in told_apart and any(each.outcome is Outcome.PARTIAL for each in rules):
        return True
    scope = {"response": {"json": line.body}, "item": line.body}
    return not told_apart and any(
        rule.outcome is not Outcome.SUCCEEDED and value_or_none(rule.when, scope) for rule in rules
    )


def is_from_the_answer(contract: Contract, known: Knowledge, name: str) -> bool:
    """Any other id came from a list or an event, and each may have its own kind."""
    return bool(contract.call.object_id and known.objects[name].attempt and not known.job)


def exact_ids(contract: Contract, known: Knowledge, *, same_ids: bool) -> set[str]:
    """The operation's ids that are surely of the statement's kind.

    `same_ids`: the statement is known to give an object the id that its answer gave it.
    """
    is_the_only_list = not (contract.lookup or contract.webhook)
    return {
        name
        for name in known.object_ids
        if (same_ids if is_from_the_answer(contract, known, name) else is_the_only_list)
    }


def says_the_same(listed: str, known: str, told_apart: frozenset[Outcome]) -> bool:
    if listed == Outcome.SUCCEEDED:
        is_coarser = known == Outcome.PARTIAL and Outcome.PARTIAL not in told_apart
        return listed == known or is_coarser or not told_apart
    return listed == known or (listed == Outcome.UNKNOWN and known != Outcome.SUCCEEDED)


def compare(
    known: Knowledge,
    state: str,
    attempts: int,
    listed: Sequence[Observation],
    *,
    told_apart: frozenset[Outcome],
    exact: Collection[str],
    may_have_changed: bool,
) -> Comparison:
    """`may_have_changed`: an offset, or a later call, may have changed the operation's object."""
    result = Comparison()
    names = _names(known, attempts, listed, exact)
    live, shown_as = list(known.live), {name: object_id for object_id, name in names.items()}
    for line in listed:
        name, is_failed = names[line.object_id], line.outcome is Outcome.FAILED
        is_alias = name != line.object_id and name in known.object_ids and name != known.job
        result.is_by_guess |= is_alias and _MASKED not in name
        as_known = replace(line, object_id=name) if is_alias else line
        shows = f"The provider lists it as {word_for(line.outcome)}"
        if (was := known.objects.get(name)) is None:
            if is_failed and not (known.doubts and attempts == 1):
                continue
            result.evidence.append(line)
            live += [] if is_failed else [name]
            if state in (*WITHOUT_EFFECT, State.UNRESOLVED) and not is_failed:
                detail = f"{shows}, and its operation was closed as {state}."
                result.differences.append(Found(Kind.LATE_EFFECT, line.object_id, detail))
        elif says_the_same(line.outcome, was.outcome, told_apart) or may_have_changed:
            continue
        elif was.outcome == Outcome.ACCEPTED or (is_failed and len(live) > 1 and name != live[0]):
            # It has finished, or someone has cancelled a second effect.
            result.evidence += [as_known] if was.outcome == Outcome.ACCEPTED else []
            live = [each for each in live if not (is_failed and each == name)]
        else:
            is_read = line.outcome is not Outcome.UNKNOWN
            result.evidence += [as_known] if is_read else []
            result.disputed.append(name)
            kind = Kind.CONTRADICTION if is_read else Kind.UNREADABLE
            detail = f"{shows}, and Oncely has it as {word_for(was.outcome)}."
            result.differences.append(Found(kind, line.object_id, detail))
    for name in live[1:]:
        if name in shown_as:
            first = shown_as.get(live[0], live[0]) or "one with no id"
            detail = f"A second effect of one operation, beside {first}."
            result.differences.append(Found(Kind.DUPLICATE, shown_as[name], detail))
    # An effect with no id of its own takes the first that it is shown, which must not be a twin's.
    for line in listed if result.evidence else ():
        if (name := names[line.object_id]) in (UNNAMED, known.job) and name != line.object_id:
            as_it_was = replace(line, outcome=Outcome(known.objects[name].outcome))
            others = [each for each in result.evidence if each is not line]
            result.evidence = [line if len(others) < len(result.evidence) else as_it_was, *others]
    return result


def _names(
    known: Knowledge, attempts: int, listed: Sequence[Observation], exact: Collection[str]
) -> dict[str, str]:
    """What the operation calls each listed object. Its answer may have had a job's id, or none."""
    ids = {line.object_id for line in listed}
    unlisted = (name for name in known.live if name not in ids)
    loose = [name for name in unlisted if name not in exact or name == known.job or _MASKED in name]
    names = {}
    for line in sorted(listed, key=lambda line: line.outcome is Outcome.FAILED):
        # With several attempts, a failed object may be an earlier one's.
        adopts = line.object_id not in known.objects and (
            line.outcome is not Outcome.FAILED or attempts == 1
        )
        names[line.object_id] = loose.pop(0) if adopts and loose else line.object_id
    return names
