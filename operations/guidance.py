"""One sentence that tells a model what to do, and not to do, next."""

from contracts.format import Guarantee
from operations.models import Operation
from operations.states import State

_WAIT = "do not send it again or try another way; check this operation later."
_MAY_HAVE = "This may or may not have happened, and Oncely is finding out; " + _WAIT

GUIDANCE = {
    State.PLANNED: f"This is stored and will be sent when its turn comes; {_WAIT}",
    State.AWAITING_APPROVAL: f"A person must approve this before it is sent, so say so; {_WAIT}",
    State.READY: f"This is queued and will be sent; {_WAIT}",
    State.DISPATCHING: f"This is being sent now; {_WAIT}",
    State.ACCEPTED: f"The provider has taken this but has not finished it; {_WAIT}",
    State.OUTCOME_UNKNOWN: _MAY_HAVE,
    State.RECONCILING: _MAY_HAVE,
    State.SUCCEEDED: "This is done; use the result, and do not ask for it again.",
    State.FAILED_WITHOUT_EFFECT: (
        "This failed and changed nothing; if the cause can be put right, ask again with a new key."
    ),
    State.COMPENSATION_PENDING: f"This took effect, and its compensation is not sent yet; {_WAIT}",
    State.COMPENSATING: f"This took effect, and its compensation is not confirmed yet; {_WAIT}",
    State.COMPENSATED: (
        "This took effect and was then compensated, which may leave traces; "
        "do not compensate it again."
    ),
    State.MANUAL_REVIEW: (
        "A person is establishing what happened, so report neither success nor failure; " + _WAIT
    ),
    State.CANCELLED_BEFORE_DISPATCH: (
        "This was stopped and never sent; tell the user the reason, "
        "and do not ask again or try another way unless they say so."
    ),
    State.UNRESOLVED: (
        "People could not settle what happened; tell the user so, "
        "and do not send it again or try another way."
    ),
}

_AMENDED = (
    "A person changed this call's arguments, so report those under `amendment.changed_to`, "
    "and do not ask for what was left out. "
)

STANDINGS = {
    "declared": "It has not yet been seen to find an effect, so finding nothing proves nothing.",
    "confirmed": "It has found an effect that is known to exist, so it can prove an absence.",
    "withdrawn": "It has been seen to be wrong, so finding nothing proves nothing.",
}

PROMISES = {
    Guarantee.READ: "At least one invocation. It changes nothing, so it is retried freely.",
    Guarantee.KEYED: "At most one effect per operation, while the provider keeps its key.",
    Guarantee.VERIFIED: (
        "At most one effect, if no request, paused worker or replica lags longer than `settle`."
    ),
    Guarantee.UNVERIFIABLE: (
        "At most one invocation that may have arrived. A doubtful call goes to a person."
    ),
}


def guidance_for(op: Operation) -> str:
    return (_AMENDED if op.amended_fingerprint else "") + GUIDANCE[State(op.state)]
