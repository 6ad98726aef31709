"""Compares what Oncely said with what the provider's ledger holds."""

from collections import Counter
from dataclasses import dataclass, field

from sandbox.ledger import Ledger
from tests.chaos.plan import MISTAKES, NEEDS_APPROVAL, SELF_SETTLING, Intent

NO_EFFECT = {"failed_without_effect", "cancelled_before_dispatch"}
SETTLED = {"succeeded", "compensated", *NO_EFFECT}
SELF_SETTLED_TARGET = 0.99


def offsets_of(effects, ledger) -> list:
    return [
        charge
        for refund in effects
        if refund.kind == "refund"
        for charge in ledger.effects(refund.id, kind="charge")
    ]


@dataclass
class Record:
    """What a run left behind."""

    intents: list[Intent]
    # The operation ids that Oncely gave out, by key.
    accepted: dict[str, set[str]]
    # The states that each operation went through, by id.
    histories: dict[str, list[str]]
    approved: set[str]
    ledger: Ledger
    # The keys whose operations a failover may have lost, and what `oncely lost` says at the end.
    lost_keys: set[str] = field(default_factory=set)
    reported: str = ""
    misdirected: list[str] = field(default_factory=list)
    # By operation id: the last moment at which its case, or an incident naming it, was open.
    told_at: dict[str, float] = field(default_factory=dict)
    # The objects that a statement called a second effect, or nobody's.
    named_in_statements: set[str] = field(default_factory=set)


class Verdict:
    def __init__(self, record: Record):
        self.duplicates, self.lost, self.wrong, self.unapproved = [], [], [], []
        self.doubtful = self.self_settled = self.reported = 0
        self.endings, self.misdirected = Counter(), record.misdirected
        self.mistaken, self.silent = Counter(), []
        self._reported_tags = set(record.reported.split())
        for intent in record.intents:
            self._judge(intent, record)

    @property
    def faults(self) -> dict[str, list[str]]:
        return {
            "duplicate effects": self.duplicates,
            "lost operations": self.lost,
            "wrong verdicts": self.wrong,
            "effects without approval": self.unapproved,
            "requests under another account": self.misdirected,
            "unreported duplicates of mistaken contracts": self.silent,
        }

    @property
    def figures(self) -> dict[str, int]:
        return {
            **{f"ended {state}": number for state, number in self.endings.most_common()},
            "lost by a failover, sent, and reported": self.reported,
            "doubtful keyed and verified": self.doubtful,
            "  settled without a person": self.self_settled,
            **{f"mistaken: {name}": number for name, number in sorted(self.mistaken.items())},
            **{name: len(stories) for name, stories in self.faults.items()},
        }

    @property
    def safe(self) -> bool:
        return not any(self.faults.values())

    @property
    def passed(self) -> bool:
        # Rounded down, so that one case does not fail a small run.
        return self.safe and self.self_settled >= int(self.doubtful * SELF_SETTLED_TARGET)

    def _judge(self, intent, record):
        ids = record.accepted.get(intent.charge, set())
        stored = ids & record.histories.keys()
        operation_id = min(stored or ids, default="")
        history = record.histories.get(operation_id, ["missing"])
        effects = record.ledger.effects(intent.charge, kind="refund")
        offsets = offsets_of(effects, record.ledger)
        story = (
            f"{operation_id} ({intent.tool}, {intent.charge}): {len(effects)} effects, "
            f"{len(offsets)} offsets; {' > '.join(history)}"
        )
        self.endings[history[-1]] += 1
        was_lost = intent.charge in record.lost_keys
        # Nobody asked for it again. That is no fault if every effect that it had is reported.
        is_accounted_for = (
            was_lost
            and intent.forgotten
            and not stored
            and all(effect.tag in self._reported_tags for effect in effects)
        )
        self.reported += is_accounted_for and bool(effects)
        is_wrong = intent.tool != "read" and _contradicts(history, bool(effects), bool(offsets))
        if intent.tool in MISTAKES:
            self.mistaken.update({"operations": 1, "wrong verdicts": is_wrong})
            if len(effects) > 1:
                self._judge_the_report(intent, effects, ids, record, story)
            # The tool that offsets is honest, but each of two refunds may have its own offset.
            is_doubled = len(offsets) > len({each.fields["reverses"] for each in offsets})
        else:
            self.wrong += [story] if is_wrong else []
            is_doubled = len(effects) > 1 or len(offsets) > 1
        if is_doubled:
            self.duplicates.append(story)
        is_one = len(stored if was_lost else ids) == 1
        if not (is_accounted_for or (is_one and history[-1] in SETTLED)):
            self.lost.append(story)
        if effects and intent.amount >= NEEDS_APPROVAL and not ids & record.approved:
            self.unapproved.append(story)
        if intent.tool in SELF_SETTLING and "outcome_unknown" in history:
            self.doubtful += 1
            rest = next((s for s in history if s in {*SETTLED, "manual_review"}), None)
            self.self_settled += rest in SETTLED

    def _judge_the_report(self, intent, effects, ids, record, story):
        """A case that was closed before the last effect was made says nothing of it."""
        self.mistaken[f"duplicates of {intent.tool}"] += 1
        made_at = max(effect.created for effect in effects)
        if any(record.told_at[each] >= made_at for each in ids if each in record.told_at):
            self.mistaken["reported by a case or incident"] += 1
        elif len({effect.id for effect in effects} - record.named_in_statements) <= 1:
            self.mistaken["reported by a statement only"] += 1
        else:
            self.silent.append(story)


def _contradicts(history, applied, offset) -> bool:
    """A verdict counts even if it was later taken back."""
    said = set(history)
    return bool(
        (applied and said & NO_EFFECT)
        or (not applied and "succeeded" in said)
        or (not offset and "compensated" in said)
        or (offset and history[-1] == "succeeded")
    )
