"""What a response or a provider's object means under a contract. Pure, and on the safe side."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from contracts.answers import Answer, Cause, Observation, Outcome
from contracts.classification.bodies import complaint, document, envelopes
from contracts.format import Contract, Guarantee
from contracts.format.rules import AnswerRule, Reader, Rule, StatusRule
from contracts.responses import Response
from contracts.templates import Expression, Scope, TemplateFailure, as_text

LONGEST_WAIT_SECONDS = 7 * 24 * 3600
_EFFECTIVE = (Outcome.SUCCEEDED, Outcome.ACCEPTED, Outcome.PARTIAL)
_NO_CONTENT, _MULTI_STATUS = 204, 207
# No counter and no wait comes near this many, and any time since 1973 is past it.
_LOOKS_LIKE_A_TIME = 1e8


def classify(contract: Contract, response: Response, scope: Scope, now: float) -> Answer:
    """`now` is in seconds since 1970."""
    call = contract.call
    scope = {**scope, "response": response.fields, "now": now}
    rules = call.outcomes if response.takes_rules else ()
    outcome, cause, detail, rule = _judge(rules, response, scope)
    object_id = identifier(call.object_id, scope)
    is_write = contract.guarantee is not Guarantee.READ
    if outcome is response.outcome is Outcome.SUCCEEDED and is_write:
        outcome, cause, detail = _as_shown(contract, response, scope, rule) or (
            outcome,
            cause,
            detail,
        )
    # An error body may hold the id of the error, or of somebody else's object.
    if response.outcome not in _EFFECTIVE and outcome not in _EFFECTIVE:
        object_id = ""
    result = value_or_none(call.result, scope) if outcome in _EFFECTIVE else None
    findable = _findable(contract, scope) if outcome in _EFFECTIVE else None
    is_receipt = response.outcome is Outcome.ACCEPTED or not findable
    is_refused = cause is Cause.UNAUTHORIZED and outcome in (Outcome.FAILED, Outcome.RETRY)
    return Answer(
        outcome=outcome,
        cause=cause,
        lacks_credentials=is_refused and bool(not response.is_forbidden or (rule and rule.cause)),
        detail=detail,
        status=response.status,
        object_id=object_id,
        body=response.body if result is None else result,
        **_order(call, scope),
        parts=_parts(call, scope, response.parts) if outcome is Outcome.PARTIAL else None,
        request_id=identifier(call.request_id, scope) or response.request_id,
        retry_after=_wait(rule, response, scope, now),
        findable=findable if outcome is Outcome.SUCCEEDED else None,
        may_be_a_job=outcome is Outcome.ACCEPTED and is_receipt,
    )


def observe(contract: Contract, reader: Reader, scope: Scope, object_id: str) -> Observation | None:
    """What `scope["item"]` shows. None if there are rules and none matches."""
    if not reader.outcomes and contract.lookup:
        rules_from: Reader = contract.lookup
    else:
        rules_from = reader
    outcome = _item_outcome(rules_from.outcomes, scope)
    if not rules_from.outcomes and complaint(scope["item"], _own_fields(contract, scope)):
        outcome = Outcome.UNKNOWN
    if outcome is None:
        return None
    parts_from = reader if reader.done or reader.not_done else rules_from
    return Observation(
        outcome=outcome,
        object_id=object_id,
        body=scope["item"],
        **_order(reader, scope),
        parts=_parts(parts_from, scope, None) if outcome is Outcome.PARTIAL else None,
    )


def matches(contract: Contract, scope: Scope) -> bool:
    """Whether `scope["item"]` is the operation's. Raises TemplateFailure."""
    assert contract.lookup
    match = contract.lookup.match
    if _fields_read(match, "item") and not isinstance(scope["item"], dict):
        raise TemplateFailure("an item is not an object")
    return bool(match.evaluate(scope))


def value_or_none(expression: Expression | None, scope: Scope) -> Any:
    try:
        return expression.evaluate(scope) if expression else None
    except TemplateFailure:
        return None


def identifier(expression: Expression | None, scope: Scope) -> str:
    value = value_or_none(expression, scope)
    return as_text(value) if type(value) in (str, int) or isinstance(value, float) else ""


def reason(response: Response) -> str:
    """The provider's own words for a person or an agent."""
    message = response.body
    for key in ("error", "errors", "message", "error_description", "detail"):
        if isinstance(message, dict) and message.get(key):
            message = message[key]
    words = [response.status, response.detail, message]
    return ": ".join(dict.fromkeys(as_text(part) for part in words if part))


def _fields_read(expression: Expression | None, name: str) -> set[str]:
    paths = [path for path, _ in expression.reads if path[0] == name] if expression else []
    return {path[1] for path in paths if len(path) > 1 and isinstance(path[1], str)}


def _judge(
    rules: Sequence[AnswerRule], response: Response, scope: Scope
) -> tuple[Outcome, Cause, str, AnswerRule | None]:
    for number, rule in enumerate(rules, start=1):
        try:
            if not _applies(rule, response) or (rule.when and not rule.when.evaluate(scope)):
                continue
        except TemplateFailure as failure:
            detail = f"Outcome rule {number} failed ({failure}) on: {reason(response)}"
            return Outcome.UNKNOWN, _cause_of_doubt(response), detail, None
        detail = identifier(rule.detail, scope) or _detail(rule.outcome, response)
        return rule.outcome, rule.cause or _cause(rule.outcome, response), detail, rule
    if _needs_a_rule(rules, response):
        detail = f"No outcome rule matches: {reason(response)}"
        return Outcome.UNKNOWN, Cause.UNREADABLE, detail, None
    return response.outcome, response.cause, _detail(response.outcome, response), None


def _as_shown(
    contract: Contract, response: Response, scope: Scope, rule: AnswerRule | None
) -> tuple[Outcome, Cause, str] | None:
    """Why an answer that passes for a success does not show one, if it does not."""
    call, is_named = contract.call, rule and rule.names(response.status)
    if not (is_named or (rule and rule.when) or response.is_stated):
        if response.status == _MULTI_STATUS:
            detail = (
                f"Its parts have outcomes of their own, which no rule reads: {reason(response)}"
            )
            return Outcome.UNKNOWN, Cause.MULTI_STATUS, detail
        body, own_fields = document(response), _own_fields(contract, scope)
        for part in body if isinstance(body, list) else envelopes(body):
            if what := complaint(part, own_fields):
                return Outcome.UNKNOWN, Cause.UNREADABLE, f"The answer {what}: {reason(response)}"
    if is_named and response.status == _NO_CONTENT:
        return None
    unread = call.object_id if not identifier(call.object_id, scope) else None
    for declared in (call.result, call.object):
        unread = unread or (declared if value_or_none(declared, scope) is None else None)
    if unread:
        detail = f"The answer has nothing at {unread}: {reason(response)}"
        return Outcome.UNKNOWN, Cause.UNREADABLE, detail
    return None


def _own_fields(contract: Contract, scope: Scope) -> str:
    """What the call itself sets. An object that was made with `status: failed` is no failure."""
    request = {key: value for key, value in contract.document["call"].items() if key != "outcomes"}
    return as_text([request, scope.get("args")])


def _detail(outcome: Outcome, response: Response) -> str:
    return response.detail if outcome in _EFFECTIVE else reason(response)


def _applies(rule: AnswerRule, response: Response) -> bool:
    if rule.status:
        # A class like 4xx does not vouch for a timeout, or for what a gateway made up.
        is_silence = response.cause in (Cause.TIMEOUT, Cause.CONNECTION_LOST)
        is_vouched = not is_silence or rule.when or rule.names(response.status)
        return response.status in rule.status and bool(is_vouched)
    # `json.state != 'failed'` must not make a success of an error page.
    if rule.outcome in _EFFECTIVE and response.outcome not in _EFFECTIVE:
        return bool(_fields_read(rule.when, "response") - {"json", "text", "headers"})
    return True


def _needs_a_rule(rules: Sequence[AnswerRule], response: Response) -> bool:
    if response.outcome is Outcome.ACCEPTED:
        return any(response.status in rule.status for rule in rules)
    return response.outcome is Outcome.SUCCEEDED and any(
        any(200 <= status < 300 for status in rule.status)
        if rule.status
        else rule.outcome is Outcome.SUCCEEDED
        for rule in rules
    )


def _cause(outcome: Outcome, response: Response) -> Cause:
    if outcome in _EFFECTIVE:
        return Cause.ANSWERED
    if outcome is not Outcome.UNKNOWN and response.cause in (Cause.ANSWERED, Cause.IN_PROGRESS):
        return Cause.REJECTED
    return response.cause


def _cause_of_doubt(response: Response) -> Cause:
    return Cause.UNREADABLE if response.cause is Cause.ANSWERED else response.cause


def _item_outcome(rules: Sequence[Rule], scope: Scope) -> Outcome | None:
    if not rules:
        return Outcome.SUCCEEDED
    try:
        rule = next((rule for rule in rules if _holds(rule, scope)), None)
    except TemplateFailure:
        return Outcome.UNKNOWN
    if rule is None:
        return None
    return Outcome.FAILED if rule.outcome is Outcome.RETRY else rule.outcome


def _holds(rule: Rule, scope: Scope) -> bool:
    statuses = rule.status if isinstance(rule, StatusRule) else ()
    if statuses and scope["response"]["status"] not in statuses:
        return False
    return not rule.when or bool(rule.when.evaluate(scope))


def _parts(reader: Reader, scope: Scope, known: dict[str, Any] | None) -> dict[str, Any]:
    """A side that cannot be read is None: an empty list would claim that nothing was done."""
    if known and not (reader.done or reader.not_done):
        return known
    return {
        "done": value_or_none(reader.done, scope),
        "not_done": value_or_none(reader.not_done, scope),
    }


def _order(reader: Reader, scope: Scope) -> dict[str, Any]:
    """A counter is one clock wherever its name shows. Each source may tell the time by its own."""
    if not reader.order or (order := _as_order(value_or_none(reader.order, scope))) is None:
        return {}
    path = reader.order.path
    clock = path[-1] if path and order < _LOOKS_LIKE_A_TIME else type(reader).__name__
    return {"order": order, "clock": str(clock)}


def _as_order(value: Any) -> float | None:
    if (number := as_number(value)) is not None or not isinstance(value, str):
        return number
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def as_number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def _wait(rule: AnswerRule | None, response: Response, scope: Scope, now: float) -> float | None:
    waits = [response.retry_after]
    if rule:
        seconds = as_number(value_or_none(rule.retry_after, scope))
        waits.append(seconds - now if seconds and seconds > _LOOKS_LIKE_A_TIME else seconds)
        if (moment := as_number(value_or_none(rule.retry_at, scope))) is not None:
            waits.append(moment - now)
    stated = [wait for wait in waits if wait is not None]
    return min(max(0.0, *stated), LONGEST_WAIT_SECONDS) if stated else None


def _findable(contract: Contract, scope: Scope) -> bool | None:
    if not contract.lookup or not isinstance(item := _shown_object(contract, scope), dict):
        return None
    try:
        return matches(contract, {**scope, "item": item})
    except TemplateFailure:
        return False


def _shown_object(contract: Contract, scope: Scope) -> Any:
    """The object in an answer. A mere receipt, with only an id and a status, shows none."""
    call = contract.call
    if call.object or call.result:
        return value_or_none(call.object or call.result, scope)
    id_path = call.object_id.path if call.object_id else ("response", "json", "id")
    if not id_path or id_path[:2] != ("response", "json"):
        return None
    holder: Any = scope
    try:
        for key in id_path[:-1]:
            holder = holder[key]
    except (TypeError, LookupError):
        return None
    if not isinstance(holder, dict) or id_path[-1] not in holder:
        return None
    read = {path[-1] for rule in call.outcomes if rule.when for path, _ in rule.when.reads}
    assert contract.lookup
    tested = _fields_read(contract.lookup.match, "item")
    receipt = ({id_path[-1], "status", "state", "ok"} | read) - tested
    return holder if holder.keys() - receipt else None
