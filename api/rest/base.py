"""What every REST view shares: the caller, the body, paging, and the OpenAPI description."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, TypeVar, cast
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import connection
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from pydantic import BaseModel, Field
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from api import reading
from api.problems import problem_response
from api.rest.shapes import Problem
from api.throttle import admit
from api.waiting import AT_REST
from foundation import exact_json
from foundation.database import TRANSIENT
from foundation.errors import INVALID_REQUEST, NOT_FOUND, Refusal
from operations import representation
from operations.models import Operation
from operations.requests import Body, BodyT, Label, parse
from tenants.models import Principal

RowT = TypeVar("RowT", bound=Model)

MAX_PAGE_SIZE = 500


class Paging(Body):
    limit: Annotated[int, Field(ge=1, le=MAX_PAGE_SIZE)] = 100
    cursor: Label = ""
    """Where the page starts. Follow `next` instead of making one."""


@dataclass(frozen=True)
class Wait:
    """Left on a response, for the ASGI layer to carry out."""

    operation_id: UUID
    seconds: float
    read_again: Callable[[], dict[str, Any]]


def wait_for(principal: Principal, op: Operation, seconds: float) -> Wait | None:
    if not seconds or op.state in AT_REST:
        return None
    return Wait(op.id, seconds, partial(representation.read, principal, op.id))


class AlwaysJson(BaseContentNegotiation):
    def select_parser(self, request: Request, parsers: Any) -> None:
        return None

    def select_renderer(self, request: Request, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type


class ExactRenderer(JSONRenderer):
    def render(self, data: Any, *_: Any, **__: Any) -> bytes:
        return exact_json.dumps(data, cls=self.encoder_class, separators=(",", ":")).encode()


class ApiView(APIView):
    renderer_classes = [ExactRenderer]
    http_method_names = ["get", "head", "post"]
    content_negotiation_class = AlwaysJson

    @property
    def principal(self) -> Principal:
        return cast("Principal", self.request.user)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        request.get_host()
        try:
            super().initial(request, *args, **kwargs)
        except TRANSIENT:
            # This was the request's first query, so the connection may have died while idle.
            connection.close()
            super().initial(request, *args, **kwargs)
        self.admit()

    def admit(self) -> None:
        admit(self.principal)

    def body(self, model: type[BodyT]) -> BodyT:
        return parse(model, reading.json_body(self.request._request))

    def query(self, model: type[BodyT]) -> BodyT:
        """The query string, less what `page` reads. An empty value is an absent one."""
        written = self._query()
        return parse(model, {n: v for n, v in written.items() if n not in Paging.model_fields})

    def idempotency_key(self) -> str | None:
        return reading.idempotency_key(self.request._request)

    def page(
        self,
        rows: QuerySet[RowT],
        represent_all: Callable[[Sequence[RowT]], Sequence[Any]],
        order: str = "-id",
    ) -> Response:
        """`order` names a field that is unique among the rows."""
        paging = parse(Paging, {name: self._query().get(name) for name in Paging.model_fields})
        field = order.removeprefix("-")
        if paging.cursor:
            try:
                rows = rows.filter(
                    **{f"{field}__{'gt' if field == order else 'lt'}": paging.cursor}
                )
            except (ValidationError, ValueError):
                detail = "`cursor` is not one that a page gave."
                raise Refusal(INVALID_REQUEST, detail, field="cursor") from None
        found = list(rows.order_by(order)[: paging.limit + 1])
        shown, following = found[: paging.limit], None
        if len(found) > len(shown):
            here = self.request.build_absolute_uri()
            following = replace_query_param(here, "cursor", getattr(shown[-1], field))
        return Response({"results": represent_all(shown), "next": following})

    def wait_for(self, response: Response, op: Operation) -> Response:
        """Honours `Prefer: wait` for a response that shows this operation."""
        cast("Any", response).wait = wait_for(self.principal, op, self.preferred_wait())
        return response

    def preferred_wait(self) -> float:
        return reading.preferred_wait(self.request.META.get("HTTP_PREFER", ""))

    def _query(self) -> dict[str, str]:
        written = dict(self.request.query_params.lists())
        if repeated := next((name for name, values in written.items() if values[1:]), None):
            raise Refusal(INVALID_REQUEST, f"`{repeated}` is given twice.", field=repeated)
        return {name: value for name, [value] in written.items() if value}


def no_such_route(request: HttpRequest) -> HttpResponse:
    return problem_response(Refusal(NOT_FOUND, "There is no such route; see /api/docs."))


KEY_HEADER = OpenApiParameter(
    "Idempotency-Key",
    {"type": "string", "minLength": 1},
    OpenApiParameter.HEADER,
    required=True,
    description="Any text that is new for each intent, quoted or bare.",
)
WAIT_HEADER = OpenApiParameter(
    "Prefer",
    str,
    OpenApiParameter.HEADER,
    description=(
        "`wait=N` answers as soon as the operation settles or needs a person, and after "
        f"N seconds ({reading.LONGEST_WAIT_SECONDS} at most) otherwise."
    ),
)


def documented(
    name: str,
    summary: str,
    *,
    answers: type[BaseModel] | Mapping[int, type[BaseModel]],
    body: type[BaseModel] | None = None,
    query: Sequence[type[BaseModel]] = (),
    headers: Sequence[OpenApiParameter] = (),
) -> Callable[[Any], Any]:
    """Describes a view's method in the OpenAPI schema. A list's `query` includes `Paging`."""
    by_status = answers if isinstance(answers, Mapping) else {200: answers}
    problem = OpenApiResponse(Problem, "A refusal or a failure, with a stable `code`.")
    responses: dict[Any, Any] = {
        **{status: OpenApiResponse(shape, summary) for status, shape in by_status.items()},
        **{(statuses, "application/problem+json"): problem for statuses in ("4XX", "5XX")},
    }
    return extend_schema(
        operation_id=name,
        summary=summary,
        request=body and {"application/json": body},
        parameters=[*headers, *(each for model in query for each in _parameters(model))],
        responses=responses,
    )


def _parameters(model: type[BaseModel]) -> list[OpenApiParameter]:
    schema = model.model_json_schema()
    parameters = []
    for name, field in schema["properties"].items():
        shape = field.get("anyOf", [field])[0]
        shape = schema["$defs"][shape["$ref"].rpartition("/")[2]] if "$ref" in shape else shape
        parameters.append(OpenApiParameter(name, shape, description=field.get("description", "")))
    return parameters
