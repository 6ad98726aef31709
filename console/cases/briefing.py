"""What is known of an operation under review, and what is not, in plain words."""

from dataclasses import dataclass
from datetime import datetime

from django.utils.html import format_html

from console.templatetags.console import exact
from contracts.answers import Outcome
from foundation.text import visible
from operations import knowledge
from operations.knowledge import Knowledge, Source
from operations.losses.unrecorded import RESTORED
from operations.models import Operation
from operations.states import EffectStatus
from operations.transitions import key_usable_until

_ATTEMPT_ENDINGS = {
    "connection_lost": "the connection was lost before an answer came",
    "timeout": "no answer came in time",
    "lease_expired": "its worker never reported back",
    "server_error": "the provider answered with an error of its own",
    "unreadable": "the answer could not be read",
    "multi_status": "the provider answered for each part by itself",
    "in_progress": "the provider said that it was at work on it",
    "unreachable": "the provider could not be reached",
    "not_sent": "it never left",
    "unauthorized": "the provider refused the credentials",
    "rate_limited": "the provider asked for a wait",
    "rejected": "the provider rejected it",
}
_STANDINGS = {
    Outcome.SUCCEEDED: "done",
    Outcome.FAILED: "failed",
    Outcome.ACCEPTED: "pending",
    Outcome.PARTIAL: "partly done",
}
_OPEN_QUESTIONS = {
    knowledge.CONFLICTING_EVIDENCE: "Which of the provider's statements is right.",
    knowledge.EFFECT_MISSING: "Whether the effect was never made, or has been removed since.",
    knowledge.DUPLICATE_EFFECT: "Which of the effects should stand.",
    knowledge.MULTI_STATUS: "Which of its parts were done.",
    **dict.fromkeys(
        ("lookup_withdrawn", "key_withdrawn", "resend_unverified", "number_missing"),
        "Whether an attempt that got no answer made an effect which no lookup has shown.",
    ),
}


@dataclass(frozen=True)
class Briefing:
    # As HTML, so that its times can be shown in the reader's zone.
    known: list[str]
    unknown: list[str]


def brief(op: Operation, now: datetime) -> Briefing:
    known = op.known
    return Briefing(
        known=[
            *_attempts(op),
            *map(visible, _objects(known)),
            *_last_lookup(op),
            *_circumstances(op, now),
        ],
        unknown=_questions(op, known),
    )


def _attempts(op: Operation) -> list[str]:
    return [
        f"Attempt {attempt.number} may have been made, though there is no record of it."
        if attempt.cause == RESTORED
        else format_html(
            "Attempt {} began at {}, and {}.",
            attempt.number,
            exact(attempt.started_at, "second"),
            _ATTEMPT_ENDINGS.get(attempt.cause, "the provider answered"),
        )
        for attempt in op.attempts.order_by("number")
    ]


def _objects(known: Knowledge) -> list[str]:
    said = []
    for name, seen in known.objects.items():
        by_people = seen.rank == knowledge.RANK[Source.OPERATOR]
        witness = "Two operators reported" if by_people else "The provider showed"
        subject = name if name in known.object_ids else "the effect"
        said.append(f"{witness} {subject} as {_STANDINGS[Outcome(seen.outcome)]}.")
    return said or ["The provider acknowledged the call."] * known.acknowledged


def _last_lookup(op: Operation) -> list[str]:
    looks = op.evidence.filter(source__in=[Source.LOOKUP, Source.STATUS])
    last = looks.order_by("at").last()
    found = {
        "inconclusive": "got no usable answer",
        "nothing_yet": "found nothing, which is no proof",
    }
    if last is None or last.outcome not in found:
        return []
    return [
        format_html("The last lookup, at {}, {}.", exact(last.at, "second"), found[last.outcome])
    ]


def _circumstances(op: Operation, now: datetime) -> list[str]:
    key_ends = key_usable_until(op)
    facts = {
        "It was cancelled, so it is never sent again.": op.cancelled_at,
        "It has expired, so it is never sent again.": now >= op.expires_at,
        "The provider's key no longer protects a resend.": key_ends and now >= key_ends,
        "Other calls on its target wait for this one.": op.holds_target,
    }
    return [fact for fact, applies in facts.items() if applies]


def _questions(op: Operation, known: Knowledge) -> list[str]:
    numbers = " or ".join(map(str, sorted(known.doubts)))
    effect = "took effect" if known.effect == EffectStatus.UNKNOWN else "made a further effect"
    questions = {
        f"Whether attempt {numbers} {effect}.": known.doubts,
        "Whether the provider will still finish it.": known.pending,
        "Whether the rest should be finished, or the part compensated.": known.having(
            Outcome.PARTIAL
        ),
        "Whether the effect has been compensated.": op.compensation_id,
        _OPEN_QUESTIONS.get(known.conflict, ""): known.conflict in _OPEN_QUESTIONS,
    }
    return [question for question, is_open in questions.items() if is_open]
