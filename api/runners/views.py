from typing import Any, cast

from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request
from rest_framework.response import Response

from api.rest.authentication import BearerAuthentication
from api.rest.base import ApiView
from operations.models import Runner
from operations.runners import collecting, keys, presence, publishing
from operations.runners.messages import Collection, Publication, Reply
from tenants.authentication import bearer_key


class RunnerAuthentication(BearerAuthentication):
    def authenticate(self, request: Request) -> Any:
        if runner := keys.authenticate(bearer_key(request.META.get("HTTP_AUTHORIZATION", ""))):
            return None, runner
        raise AuthenticationFailed("This route takes the key that `oncely runner add` printed.")


@extend_schema(exclude=True)
class RunnerView(ApiView):
    """Only `oncely_client` speaks this protocol, so the OpenAPI schema leaves it out."""

    authentication_classes = [RunnerAuthentication]
    permission_classes = []

    @property
    def runner(self) -> Runner:
        return cast("Runner", self.request.auth)

    def admit(self) -> None:
        """A runner's requests follow its work, and refusing an answer would only delay it."""


class Publish(RunnerView):
    def post(self, request: Request) -> Response:
        return Response({"kept": publishing.publish(self.runner, self.body(Publication).contracts)})


class Collect(RunnerView):
    def post(self, request: Request) -> Response:
        handout = collecting.collect(self.runner, self.body(Collection))
        response = Response(
            {
                "tasks": [vars(task) for task in handout.tasks],
                "unserved": handout.unserved,
                "report_every": presence.report_interval().total_seconds(),
            }
        )
        if not handout.tasks and (wait := self.preferred_wait()):
            handout.interest.seconds = min(handout.interest.seconds, wait)
            cast("Any", response).interest = handout.interest
        return response


class Answer(RunnerView):
    def post(self, request: Request) -> Response:
        collecting.answer(self.runner, self.body(Reply))
        return Response({})
