"""What a model is told. An error invites another try, so a held or doubtful call is not one."""

from typing import Any

from mcp import types

from api.mcp import digits
from contracts.errors import INVALID_ARGUMENTS
from foundation import exact_json
from foundation.errors import RATE_LIMITED, Refusal
from operations.errors import IDEMPOTENCY_CONFLICT, INVALID_KEY, KEY_REQUIRED
from operations.mcp_servers import served_as
from operations.models import Operation
from operations.representation import represent
from operations.states import WITHOUT_EFFECT

_SHOWN = (
    *("tool", "state", "reason", "detail", "effect", "settled", "guarantee", "lookup_standing"),
    *("result", "parts", "guidance"),
)
_CORRECT_IT = "Nothing was sent. Correct the arguments and call again."
_ADVICE = {
    **dict.fromkeys([INVALID_ARGUMENTS, KEY_REQUIRED, INVALID_KEY], _CORRECT_IT),
    IDEMPOTENCY_CONFLICT: (
        "Check the operation that has this key. Use a new key only if you mean to do this as well."
    ),
    RATE_LIMITED: "Wait a moment, then call again with the same key and arguments.",
}
_GENERAL_ADVICE = "This call started nothing. Tell the user why; do not work around it."
_ASKED_BEFORE = (
    "This call was not run: it was already asked for, as the earlier operation. Do not ask again, "
    "with other arguments or another tool: report the earlier operation's state."
)
_UNCONFIRMED = (
    "Oncely could not answer, so this call may or may not have been stored. Call the same tool "
    "again with the same key and arguments. Do not use a new key or another tool."
)


def outcome(op: Operation, *, replayed: bool) -> types.CallToolResult:
    return _about(op, {"replayed": replayed}, is_error=op.state in WITHOUT_EFFECT)


def status(op: Operation) -> types.CallToolResult:
    return _about(op, {}, is_error=False)


def refused(refusal: Refusal) -> types.CallToolResult:
    return _result(_why(refusal, _ADVICE.get(refusal.code, _GENERAL_ADVICE)), is_error=True)


def asked_before(refusal: Refusal, earlier: Operation) -> types.CallToolResult:
    return _result(_why(refusal, _ASKED_BEFORE) | {"earlier": _shown(earlier)}, is_error=False)


def unconfirmed() -> types.CallToolResult:
    return _result({"guidance": _UNCONFIRMED}, is_error=True)


def _about(op: Operation, more: dict[str, Any], *, is_error: bool) -> types.CallToolResult:
    shown = _shown(op) | more
    answer = shown["result"] if served_as(op.contract) else None
    if not isinstance(answer, dict) or not isinstance(answer.get("content"), list):
        return _result(shown, is_error=is_error)
    # Inside JSON text, an image would reach a model as so many letters.
    reply = _result(shown | {"result": answer.get("structuredContent")}, is_error=is_error)
    reply.content += types.CallToolResult.model_validate(digits.marked(answer)).content
    return reply


def _shown(op: Operation) -> dict[str, Any]:
    view = represent(op)
    amendment = {"amendment": view["amendment"]} if view["amendment"] else {}
    return {"operation_id": view["id"]} | {name: view[name] for name in _SHOWN} | amendment


def _why(refusal: Refusal, advice: str) -> dict[str, Any]:
    return {
        "refused": refusal.code.name,
        "detail": refusal.detail,
        **refusal.extra,
        "guidance": advice,
    }


def _result(content: dict[str, Any], *, is_error: bool) -> types.CallToolResult:
    text = types.TextContent(text=exact_json.dumps(content, ensure_ascii=False))
    return types.CallToolResult(
        content=[text], structured_content=digits.marked(content), is_error=is_error
    )
