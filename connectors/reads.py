"""Status reads and preconditions. Whatever goes wrong makes them inconclusive."""

import time

from connectors.calls import Call, Unreadable, explain
from connectors.transport import NoToken
from contracts.answers import Cause, Finding, Observation, Outcome, Reading
from contracts.classification import classify, identifier, observe, reason, value_or_none
from contracts.format.reads import Status
from contracts.responses import Response

# Oncely follows no redirect, so a target that has moved for good is not there either.
_GONE = (301, 308, 404, 410)
_OK, _ERRORS_FROM = 200, 400


def read_status(call: Call, object_id: str) -> Finding:
    status, scrubber = call.contract.status, call.scrubber()
    assert status
    try:
        object_id = scrubber.real_identifier(object_id)
        response = call.read(call.render(status, object_id=object_id), call.deadline_of(status))
        seen = _status_of(call, status, object_id, response)
    except Exception as error:
        return Finding(detail=scrubber.detail(explain(error)))
    is_shown = response.outcome is not Outcome.FAILED and (
        seen.outcome is not Outcome.FAILED
        or identifier(call.contract.item_id, {**call.scope, "item": seen.body}) == object_id
    )
    observations = (scrubber.observation(seen),)
    return Finding(observations=observations, complete=True, by_its_absence=not is_shown)


def _status_of(call: Call, status: Status, object_id: str, response: Response) -> Observation:
    contract = call.contract
    scope = {**call.scope, "object_id": object_id, "response": response.fields}
    if response.status not in (None, _OK) and response.is_whole:
        scope["item"] = value_or_none(status.object, scope)
        for reader in _readers_of(status, response):
            observation = observe(contract, reader, scope, object_id)
            if observation and observation.outcome is not Outcome.UNKNOWN:
                return observation
    call.require_answer(response)
    # With no rule to read it by, only its id shows that this is the object and not an error.
    has_rules = status.outcomes or (contract.lookup and contract.lookup.outcomes)
    names_it = any(rule.names(response.status) for rule in status.outcomes)
    scope["item"] = (
        value_or_none(status.object, scope) if names_it else status.object.evaluate(scope)
    )
    if not has_rules and identifier(contract.item_id, scope) != object_id:
        raise Unreadable("The answer does not show the object.")
    unread = Observation(outcome=Outcome.UNKNOWN, object_id=object_id, body=scope["item"])
    return observe(contract, status, scope, object_id) or unread


def _readers_of(status: Status, response: Response) -> list[Status]:
    """Each rule that may judge an answer other than a 200. An error must be named."""
    is_error = (response.status or 0) >= _ERRORS_FROM
    rules = [r for r in status.outcomes if r.names(response.status) or (r.when and not is_error)]
    return [status.model_copy(update={"outcomes": (rule,)}) for rule in rules]


def read_precondition(call: Call) -> Reading:
    precondition = call.contract.precondition
    if precondition is None:
        return Reading(holds=True)
    try:
        response = call.read(call.render(precondition), call.deadline_of(precondition))
        if classify(call.contract, response, call.scope, time.time()).lacks_credentials:
            detail = call.quoting(response, f"The provider answered {reason(response)}")
            return Reading(holds=None, detail=detail, is_refused=True)
        is_gone = response.status in _GONE
        if is_gone and not precondition.require.mentions("response", "status"):
            return Reading(holds=False, detail="The target does not exist, or has moved.")
        if not is_gone:
            call.require_answer(response)
        scope = {**call.scope, "response": response.fields}
        holds = bool(precondition.require.evaluate(scope))
        version = identifier(precondition.version, scope)
        if precondition.version and holds and not version and not is_gone:
            raise Unreadable(f"The answer has no version at {precondition.version}.")
        shown = precondition.show.render(scope) if precondition.show and not is_gone else None
    except Exception as error:
        is_refused = isinstance(error, NoToken) and error.cause is Cause.UNAUTHORIZED
        detail = call.scrubber().detail(explain(error))
        return Reading(holds=None, detail=detail, is_refused=is_refused)
    scrubber = call.scrubber()
    return Reading(
        holds=holds,
        version=scrubber.identifier(version),
        shown=scrubber.value(shown),
        detail="" if holds else scrubber.detail(f"Not true of the target: {precondition.require}"),
    )
