"""Rendering and sending a call. Nothing here touches the database.

`send` never raises: a failure is itself an answer, on the safe side.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from datetime import timedelta

from connectors.calls import Call, destination, explain, faithful_request, transport_of
from connectors.calls import require_credentials as require_credentials
from connectors.transport import Exchange, NoAnswer, NothingWritten, NoToken, Request, StillRunning
from contracts.answers import Answer, Cause, Outcome
from contracts.classification import classify
from contracts.errors import INVALID_ARGUMENTS
from contracts.format import Contract, Guarantee
from contracts.format.sources import Kind
from contracts.responses import Response
from contracts.templates import Scope, TemplateFailure
from foundation.errors import Refusal


def render(contract: Contract, scope: Scope) -> Request:
    """The request, without credentials. The same scope gives the same request."""
    try:
        return faithful_request(contract, contract.call, scope)
    except TemplateFailure as failure:
        field = failure.argument or "arguments"
        detail = f"The request cannot be made from `{field}`: {failure}."
        raise Refusal(INVALID_ARGUMENTS, detail, field=field) from None


def credentials(contract: Contract) -> list[str]:
    """All that its settings add to the connection, which decides whose account it is."""
    return [value for setting in contract.connection.settings for value in setting.values()]


def require_of_this_host(contract: Contract) -> None:
    """Raises NotConfigured for whatever it lacks that no account could supply."""
    if not contract.account:
        destination(contract)
        require_credentials(contract)
        return
    transport_of(contract).require_reach(contract.connection, contract.source.reach)
    for setting in contract.connection.settings:
        for reference in setting.references:
            if reference.kind is not Kind.ACCOUNT:
                contract.source.value(reference)


def can_be_rotated(contract: Contract) -> bool:
    """Whether its credentials may change while this process runs."""
    return any(each.reads(Kind.ACCOUNT, Kind.FILE) for each in contract.connection.settings)


def time_to_connect(contract: Contract) -> timedelta:
    """What a send-by time must allow for starting a server, or for a handshake of many turns."""
    return contract.timeout if transport_of(contract).connects_slowly else timedelta()


def send(call: Call, send_by: float) -> Answer:
    """One attempt. Past `send_by`, a `time.monotonic()`, nothing is written."""
    try:
        exchange = _exchange(call, send_by)
    except Exception as error:
        answer = Answer(outcome=Outcome.RETRY, cause=Cause.NOT_SENT, detail=explain(error))
    else:
        answer = _answer(call, lambda: call.transport.exchange(call.contract.connection, exchange))
    return _scrubbed(call, answer)


def answer_to(call: Call, response: Response) -> Answer:
    """For an attempt that another process made."""
    return _scrubbed(call, _answer(call, lambda: response))


def _scrubbed(call: Call, answer: Answer) -> Answer:
    scrubber = call.scrubber()
    return scrubber.observation(
        answer,
        detail=scrubber.detail(answer.detail),
        request_id=scrubber.identifier(answer.request_id),
    )


def _answer(call: Call, respond: Callable[[], Response]) -> Answer:
    contract = call.contract
    try:
        response = respond()
        if not response.is_whole and response.cause is Cause.CONNECTION_LOST:
            # No outcome rule may judge a call by half an answer.
            raise NoAnswer(f"{response.status}: {response.detail}")
        answer = classify(contract, response, call.scope, time.time())
        if answer.detail and contract.sensitive_result:
            answer = replace(answer, detail=call.quoting(response, answer.detail))
        return answer
    except NothingWritten as error:
        return Answer(
            outcome=Outcome.RETRY,
            cause=error.cause,
            detail=explain(error),
            lacks_credentials=isinstance(error, NoToken),
        )
    except Exception as error:
        cause = error.cause if isinstance(error, NoAnswer) else Cause.UNREADABLE
        late = _late_answer(call, error.ending) if isinstance(error, StillRunning) else None
        return Answer(outcome=Outcome.UNKNOWN, cause=cause, detail=explain(error), late=late)


def _late_answer(call: Call, ending: Future[Response | BaseException]) -> Future[Answer]:
    def response() -> Response:
        if isinstance(result := ending.result(), Response):
            return result
        # Only the kind: the message may quote the arguments.
        raise NoAnswer(f"It ended without an answer ({type(result).__name__}).", Cause.TIMEOUT)

    late: Future[Answer] = Future()
    ending.add_done_callback(lambda _: late.set_result(_scrubbed(call, _answer(call, response))))
    return late


def _exchange(call: Call, send_by: float) -> Exchange:
    contract, request = call.contract, call.request
    call.require_pinned_destination()
    require_credentials(contract)
    if contract.idempotency:
        if not call.provider_key:
            raise NothingWritten("The operation has no provider key.")
        request = call.transport.with_key(request, contract.idempotency, call.provider_key)
    if contract.precondition and contract.precondition.if_match:
        if not call.target_version:
            raise NothingWritten("The target's version is not known.")
        request = call.transport.with_version(request, call.target_version)
    exchange = Exchange(
        request=request,
        send_by=send_by,
        deadline=time.monotonic() + contract.timeout.total_seconds(),
        may_reuse_connection=contract.guarantee in (Guarantee.KEYED, Guarantee.READ),
        operation_id=call.scope["operation"]["id"],
        provider_key=call.provider_key,
        traceparent=call.traceparent,
        owner=contract.source.owner,
        only_reads=contract.guarantee is Guarantee.READ,
    )
    exchange.require_in_time()
    return exchange
