"""What a model is told at `/mcp/NAME`, where it knows only the server's own tools.

All that is not the tool's result has `isError` and no structured content, since a client holds
anything else to the tool's `outputSchema`. So the words must say whether the call has failed.
"""

from typing import Any

from connectors.scrubbing import CUT
from contracts.errors import INVALID_ARGUMENTS
from contracts.format import EffectKind
from foundation import exact_json
from foundation.errors import RATE_LIMITED, Refusal
from operations.models import Evidence, Operation
from operations.representation import represent
from operations.states import BEFORE_A_SEND, WITHOUT_EFFECT, EffectStatus, State

# A tool's result as it is on the wire, or `{"error": ...}` for a JSON-RPC error.
Result = dict[str, Any]

_COME_BACK = (
    "To get its result, call this tool again with the same arguments before you make other "
    "changes; it will not run twice. Do not try another way."
)
_NOT_RUN_AGAIN = "This call was not run, since it repeats an earlier one. This is about that one."
_IN_DOUBT = (
    "It may or may not have changed something, in whole or in part. "
    "Check before you rely on either, and tell the user."
)
_ADVICE = {
    INVALID_ARGUMENTS: "Correct the arguments and call again.",
    RATE_LIMITED: "Wait a moment, then call again.",
}


def outcome(op: Operation, *, is_repeat: bool) -> Result:
    answer, notes = _servers_answer(op), [_NOT_RUN_AGAIN] * is_repeat
    if op.amended_fingerprint:
        amendment = exact_json.dumps(represent(op)["amendment"], ensure_ascii=False)
        notes.append(f"A person changed this call, so report what it was `changed_to`: {amendment}")
    is_read = op.contract.effect is EffectKind.READ
    if answer and (op.state == State.SUCCEEDED or (is_read and op.state in WITHOUT_EFFECT)):
        return _with_note(answer, notes, op) if notes else answer
    if error := answer.get("error"):
        answer = {"content": [_text(f"MCP error {error['code']}: {error['message']}")]}
    notes.append(_what_is_known(op, has_answered=bool(answer), is_read=is_read))
    return _with_note(answer, notes, op) | {"isError": True}


def refused(refusal: Refusal) -> Result:
    advice = _ADVICE.get(refusal.code, "Tell the user why; do not work around it.")
    return _error(f"{refusal.detail} Nothing was run. {advice}")


def unconfirmed() -> Result:
    return _error(f"It is not known whether this call was stored. {_COME_BACK}")


def _servers_answer(op: Operation) -> Result:
    answer = op.result
    if op.state != State.SUCCEEDED and op.attempt_count:
        latest = Evidence.objects.filter(operation=op, attempt_number=op.attempt_count)
        bodies = latest.order_by("-id").values_list("body", flat=True)
        answer = next(filter(None, bodies), None)
    if not isinstance(answer, dict) or not answer.keys() & {"content", "error"}:
        return {}
    inner = [each for part in answer.values() if isinstance(part, dict) for each in part.values()]
    return {} if CUT in (*answer.values(), *inner) else dict(answer)


def _what_is_known(op: Operation, *, has_answered: bool, is_read: bool) -> str:
    view = represent(op)
    why = view["reason"] if has_answered else ": ".join(filter(None, [view["reason"], op.detail]))
    if op.state == State.AWAITING_APPROVAL:
        return (
            "This call has not failed. It waits for a person's approval, and will then run by "
            f"itself. Tell the user so. {_COME_BACK}"
        )
    if op.state == State.SUCCEEDED:
        return "This call is done, but its result is not available. Do not ask for it again."
    if op.state == State.FAILED_WITHOUT_EFFECT:
        return f"This call changed nothing ({why})."
    if op.state in (*BEFORE_A_SEND, State.DISPATCHING):
        advice = "Call again later." if is_read else _COME_BACK
        return f"This call has not failed, and has not finished ({why}). {advice}"
    if op.effect == EffectStatus.UNKNOWN and has_answered:
        return f"The server reported this error. {_IN_DOUBT}"
    if op.effect == EffectStatus.UNKNOWN:
        return f"No result came ({why}). {_IN_DOUBT} Do not do it again, in this way or another."
    return f"{view['guidance']} ({why})"


def _with_note(answer: Result, notes: list[str], op: Operation) -> Result:
    """The server's words stay as they are, and Oncely's follow."""
    note = _text(f"Oncely: {' '.join(notes)} Operation {op.id}.")
    known = {"id": str(op.id), "state": str(op.state), "effect": str(op.effect)}
    meta = {**(answer.get("_meta") or {}), "oncely/operation": known}
    return {**answer, "content": [*answer.get("content", []), note], "_meta": meta}


def _error(words: str) -> Result:
    return {"content": [_text(f"Oncely: {words}")], "isError": True}


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}
