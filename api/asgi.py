"""Serving the routes that programs call.

Bodies are read and waits are kept in the event loop, so a slow client holds no thread. The view
runs in one hop to a thread, without the sessions and forms that only the console needs. Submissions
that come together with one key share that hop, one look at the key, and a commit.
"""

from functools import partial
from io import BytesIO
from typing import cast

from asgiref.typing import HTTPScope
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.http import HttpResponse
from django.middleware.security import SecurityMiddleware

from api.problems import as_refusal, problem_response
from api.rest.authentication import caller_of
from api.rest.base import Wait
from api.rest.receipts import Receipt, store_together
from api.runners.waiting import until_work
from api.threads import in_thread
from api.throttle import admit
from api.waiting import until_news
from foundation import exact_json
from foundation.gathering import Gathering
from tenants.models import Principal

_SUBMITTING = ("POST", "/api/v1/operations")


class Api(BaseHandler):
    def __init__(self) -> None:
        self._view_middleware: list[object] = []
        self._template_response_middleware: list[object] = []
        self._exception_middleware: list[object] = []
        self._secured = SecurityMiddleware(self._get_response)  # type: ignore[attr-defined]
        self._submissions = Gathering(partial(in_thread, self._answer_together))

    async def answer(self, scope: HTTPScope, body: bytes) -> HttpResponse:
        try:
            response = await self._respond(scope, body)
            if wait := getattr(response, "wait", None):
                await _wait(wait, response)
            elif interest := getattr(response, "interest", None):
                await until_work(interest)
        except Exception as error:
            return problem_response(as_refusal(error))
        return response

    async def _respond(self, scope: HTTPScope, body: bytes) -> HttpResponse:
        if (scope["method"], scope["path"]) != _SUBMITTING:
            return await in_thread(self._answer, scope, body)
        response: HttpResponse = await self._submissions.serve(_authorization(scope), (scope, body))
        if isinstance(response, Receipt) and not response.content:
            await in_thread(response.store_alone)
        return response

    def _answer_together(self, requests: list[tuple[HTTPScope, bytes]]) -> list[HttpResponse]:
        """They have one key, so one look finds their caller. The view refuses a key that fails."""
        if (caller := caller_of(_authorization(requests[0][0]))) is None:
            return [self._answer(*each) for each in requests]
        responses = [self._answer(*each, caller) for each in requests]
        store_together([each for each in responses if isinstance(each, Receipt)])
        return responses

    def _answer(
        self, scope: HTTPScope, body: bytes, submitter: Principal | None = None
    ) -> HttpResponse:
        try:
            path = scope["path"].removesuffix("/")
            request = ASGIRequest({**scope, "path": path}, BytesIO(body))
            if submitter:
                return self._secured.process_response(request, _receipt(request, submitter))
            return cast("HttpResponse", self._secured(request))
        except Exception as error:
            return problem_response(as_refusal(error))


def _authorization(scope: HTTPScope) -> str:
    values = (value for name, value in scope["headers"] if name == b"authorization")
    return b",".join(values).decode("latin-1")


def _receipt(request: ASGIRequest, submitter: Principal) -> HttpResponse:
    """What the view would check, without finding the view and wrapping the request for it."""
    try:
        request.get_host()
        admit(submitter)
        return Receipt(request, submitter)
    except Exception as error:
        return problem_response(as_refusal(error))


async def _wait(wait: Wait, response: HttpResponse) -> None:
    await until_news(wait.operation_id, wait.seconds)
    response["Preference-Applied"] = f"wait={wait.seconds:g}"
    try:
        response.content = exact_json.compact(await in_thread(wait.read_again))
    except Exception as error:
        # The first answer stands: a refusal now would read as if nothing had been stored.
        as_refusal(error)
