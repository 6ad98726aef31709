"""What a server's answer says of the call."""

from dataclasses import dataclass, replace
from typing import Any

import httpx2
from mcp import types

from connectors.http.replies import Reply, as_response
from connectors.mcp import messages
from contracts.answers import Cause, Outcome
from contracts.responses import NO_JSON, Response

# With any other HTTP status, an error may be a gateway's.
_THE_SERVERS_OWN = (None, 200, 400)


@dataclass(frozen=True)
class Reading:
    # Whether `response.json` is the whole answer, or only its structured content.
    is_whole: bool
    only_reads: bool

    def of_result(self, result: dict[str, Any]) -> Response:
        if result.pop("resultType", "complete") != "complete":
            return self.of_words("The tool stopped to ask for input, which Oncely cannot give.")
        if (meta := result.get("_meta")) and meta.pop(types.SERVER_INFO_META_KEY, 0) and not meta:
            del result["_meta"]
        content, structured = result.get("content", []), result.get("structuredContent")
        text = "\n".join(part["text"] for part in content if part["type"] == "text")
        response = Response(
            outcome=Outcome.SUCCEEDED,
            json=result if self.is_whole else NO_JSON if structured is None else structured,
            text=text,
            is_stated=self.is_whole,
            extra=_fields(content, is_error=bool(result.get("isError"))),
        )
        return self._failed(response) if result.get("isError") else response

    def of_error(self, error: types.ErrorData, status: int | None) -> Response:
        if error.code == messages.TOO_LARGE:
            return self.of_words(error.message)
        response = Response(
            outcome=Outcome.UNKNOWN,
            cause=Cause.SERVER_ERROR,
            text=error.message,
            extra=_fields(code=error.code),
        )
        if status not in _THE_SERVERS_OWN:
            return response
        whole = {"error": messages.restored(error.model_dump(exclude_unset=True))}
        return self._failed(replace(response, json=whole if self.is_whole else NO_JSON))

    def of_words(self, text: str) -> Response:
        """Oncely's own, about an answer that cannot be passed on."""
        outcome = Outcome.FAILED if self.only_reads else Outcome.UNKNOWN
        return Response(outcome=outcome, cause=Cause.UNREADABLE, text=text, extra=_fields())

    def _failed(self, response: Response) -> Response:
        if self.is_whole:
            response = replace(response, detail=response.text)
        if self.only_reads:
            return replace(response, outcome=Outcome.FAILED, cause=Cause.REJECTED)
        # An error does not promise that nothing happened.
        cause = Cause.TOOL_ERROR if self.is_whole else Cause.SERVER_ERROR
        return replace(response, outcome=Outcome.UNKNOWN, cause=cause)


def not_sent(why: str) -> Response:
    return Response(outcome=Outcome.FAILED, cause=Cause.REJECTED, text=why, extra=_fields())


def of_refusal(answer: httpx2.Response) -> Response:
    refusal = as_response(Reply(answer.status_code, dict(answer.headers), b""))
    return replace(refusal, detail=answer.reason_phrase, extra=_fields())


def _fields(content: Any = (), *, is_error: bool = True, code: int | None = None) -> dict[str, Any]:
    return {"content": list(content), "is_error": is_error, "error_code": code}
