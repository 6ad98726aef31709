"""The checks of what a contract says about its call, key, status read and compensation."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from typing import Any

from assurance.drill.effects import EFFECTIVE, EffectCount
from assurance.drill.results import Verdict
from assurance.drill.trial import Ended, NotTaken, Refuted, Runner, Trial, ending
from connectors import provider, reads
from connectors.calls import Call
from contracts import answers
from contracts.answers import Answer
from contracts.format import Guarantee
from contracts.format.contract import Claim
from foundation.errors import Refusal
from operations.dispatch.jobs import Job
from operations.dispatch.sending import Send
from operations.models import Operation
from operations.payloads import call_of
from operations.states import State
from recovery.compensation.offsets import compensate

Outcome = tuple[Verdict, str]


def call(trial: Trial) -> Outcome:
    for number in trial.plan.sample_numbers:
        verdict, detail = _plain_call(trial, trial.plan.sample(number), f"asked-twice-{number}")
        if verdict is not Verdict.PASSED:
            return verdict, f"`sandbox.samples[{number - 1}]`: {detail}" if number else detail
    return verdict, f"So for each of {number + 1} samples. {detail}" if number else detail


def _plain_call(trial: Trial, arguments: dict[str, Any], key: str) -> Outcome:
    op = trial.work(trial.submit(arguments, key))
    if op.state != State.SUCCEEDED:
        return Verdict.FAILED, f"With no fault at all, the call {ending(op)}"
    again = trial.submit(arguments, key)
    if (again.id, again.state) != (op.id, op.state):
        return Verdict.FAILED, "Asking again under the same key made a second operation."
    if trial.contract.guarantee is Guarantee.READ:
        return Verdict.PASSED, "It succeeded."
    if trial.contract.call.object_id and not op.known.object_ids:
        return Verdict.FAILED, "The answer has nothing at `call.object_id`."
    return just_one(trial.count(call_of(op)), "It succeeded")


def key(trial: Trial) -> Outcome:
    send = effective_send(trial)
    repeat = _send_again(trial, send.call)
    effects = trial.count(send.call)
    if effects.least > 1:
        raise Refuted(
            Claim.KEY, f"The same request under the same key, sent twice, made {effects}."
        )
    if repeat.outcome not in EFFECTIVE:
        return Verdict.INCONCLUSIVE, (
            "The repeat was not answered like the first request, so something other than the key "
            f"may have stopped it ({repeat.detail or repeat.cause})."
        )
    return just_one(effects, "Sent twice under one key")


def key_race(trial: Trial) -> Outcome:
    together = Barrier(2)

    def twice(job: Job) -> bool:
        if not isinstance(job, Send):
            return trial.run(job)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: (together.wait(), _send_again(trial, job.call)))
            together.wait()
            return trial.run(job)

    raced = trial.first_send(twice).call
    answers = trial.answers_to(raced)
    if len(answers) < 2:
        return Verdict.INCONCLUSIVE, "Only one of the two requests reached the provider."
    effects = trial.count(raced)
    if effects.least > 1:
        raise Refuted(Claim.KEY, f"Two requests at once under one key made {effects}.")
    if effects.most == 0:
        return Verdict.INCONCLUSIVE, "The provider took neither request."
    return just_one(effects, "Sent twice at once under one key")


def status(trial: Trial) -> Outcome:
    op = _succeeded(trial)
    if not (ids := op.known.object_ids):
        return Verdict.INCONCLUSIVE, "The provider's answer names no object to read."
    finding = reads.read_status(call_of(op), ids[0])
    if not finding.complete and trial.contract.lookup:
        trial.sleep(trial.contract.lookup.settle.total_seconds())
        finding = reads.read_status(call_of(op), ids[0])
    if not finding.complete:
        return Verdict.FAILED, f"The object cannot be read by its id: {finding.detail}"
    if (shown := finding.observations[0].outcome) is not answers.Outcome.SUCCEEDED:
        return Verdict.FAILED, f"The call succeeded, but its object reads as `{shown}`."
    return Verdict.PASSED, "Read by its id, the object shows as succeeded."


def compensation(trial: Trial) -> Outcome:
    offset = offset_of(trial, _succeeded(trial))
    effects = trial.count(call_of(offset), of=trial.plan.offset)
    return just_one(effects, "The compensating call succeeded")


def offset_of(trial: Trial, op: Operation) -> Operation:
    """Compensates an operation that has succeeded."""
    try:
        compensate(op.requester, op.id)
    except Refusal as refusal:
        raise Ended(Verdict.FAILED, f"The compensation cannot be made: {refusal.detail}") from None
    op = trial.work(op)
    offset = op.compensations.last()
    if op.state != State.COMPENSATED or offset is None:
        raise Ended(Verdict.FAILED, f"The compensating call {ending(offset or op)}")
    return offset


def just_one(effects: EffectCount, what: str) -> Outcome:
    if effects.least == effects.most == 1:
        return Verdict.PASSED, f"{what}: {effects}."
    if effects.least > 1 or effects.most == 0:
        return Verdict.FAILED, f"{what}, but there are {effects}."
    return Verdict.INCONCLUSIVE, (
        f"{what}: {effects}. To count them, name `call.object_id` or add a `sandbox.ledger`."
    )


def effective_send(
    trial: Trial, run: Runner | None = None, arguments: dict[str, Any] | None = None
) -> Send:
    send = trial.first_send(run, arguments)
    if send.answer.outcome not in EFFECTIVE:
        raise _not_taken(f"was answered with: {send.answer.detail or send.answer.cause}")
    return send


def _succeeded(trial: Trial) -> Operation:
    op = trial.work(trial.submit())
    if op.state != State.SUCCEEDED:
        raise _not_taken(ending(op))
    return op


def _not_taken(how: str) -> NotTaken:
    return NotTaken(
        Verdict.INCONCLUSIVE,
        f"The sample call {how.rstrip('.')}. If it can only be made once, vary "
        "`sandbox.arguments` with `drill.id`.",
    )


def _send_again(trial: Trial, sent: Call) -> Answer:
    """Past the engine, which would never repeat a call that it knows to have arrived."""
    answer = provider.send(sent, time.monotonic() + trial.contract.timeout.total_seconds())
    trial.hear(sent, answer)
    return answer
