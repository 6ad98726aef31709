from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, SkipValidation
from rest_framework.request import Request
from rest_framework.response import Response

from api import reading
from api.rest import shapes
from api.rest.base import KEY_HEADER, WAIT_HEADER, ApiView, Paging, documented
from api.rest.receipts import Receipt, status_of
from audit.models import Event
from contracts.events import data_of
from foundation.errors import INVALID_REQUEST, Refusal
from foundation.shapes import View
from operations import batches, conversations, planning, representation
from operations.batches import Asked
from operations.representation import OperationShape, represent, represent_all
from operations.requests import Body, Conversation, Label, Moment, NewOperation, Submission, parse
from operations.states import EffectStatus, State
from operations.submission import Submitted
from recovery.compensation import offsets

MAX_BATCH_SIZE = 100

_FILTERED_BY = {
    "tool": "tool__name",
    "created_after": "created_at__gte",
    "created_before": "created_at__lt",
}


class Filters(Body):
    tool: Label | None = None
    state: State | None = None
    effect: EffectStatus | None = None
    run_id: Label | None = None
    workflow_id: Label | None = None
    on_behalf_of: Label | None = None
    account: Label | None = None
    key: Label | None = None
    """A key that the caller used. With `turn`, as a model's call in that conversation."""
    thread: Label | None = None
    turn: Label | None = None
    created_after: Moment | None = None
    created_before: Moment | None = None


class BatchItem(Submission):
    idempotency_key: Label


class Batch(Body):
    # Each item is checked by itself, so that a bad one does not cost the others.
    operations: Annotated[list[SkipValidation[BatchItem]], Field(max_length=MAX_BATCH_SIZE)]


class Operations(ApiView):
    @documented(
        "list_operations",
        "Operations, newest first",
        query=[Filters, Paging],
        answers=shapes.OperationPage,
    )
    def get(self, request: Request) -> Response:
        asked = self.query(Filters).model_dump(exclude_none=True)
        rows = representation.visible_to(self.principal)
        place = {name: asked.pop(name) for name in Conversation.model_fields if name in asked}
        if key := asked.pop("key", ""):
            origin = asked.get("run_id", ""), asked.get("on_behalf_of", "")
            within = Conversation(**place) if place else None
            rows = rows.filter(conversations.under_key(self.principal, key, *origin, within))
        elif place:
            raise Refusal(INVALID_REQUEST, "`thread` and `turn` need a `key`.", field="key")
        filters = {_FILTERED_BY.get(name, name): value for name, value in asked.items()}
        return self.page(rows.filter(**filters), represent_all)

    @documented(
        "submit_operation",
        "Hand over a tool call: 202 if it is new, 200 if its key was seen before",
        body=NewOperation,
        headers=[KEY_HEADER, WAIT_HEADER],
        answers={202: OperationShape, 200: OperationShape},
    )
    def post(self, request: Request) -> Receipt:
        return Receipt(request._request, self.principal).store_alone()


class OperationBatch(ApiView):
    @documented(
        "submit_batch",
        "Hand over several calls, each with its own key and its own result",
        body=Batch,
        answers=shapes.BatchResults,
    )
    def post(self, request: Request) -> Response:
        items = [self._asked(written) for written in self.body(Batch).operations]
        outcomes = iter(batches.submit_all([item for item in items if isinstance(item, Asked)]))
        results = [next(outcomes) if isinstance(item, Asked) else item for item in items]
        return Response({"results": [_batch_result(result) for result in results]})

    def _asked(self, written: Any) -> Asked | Refusal:
        try:
            item = parse(BatchItem, written)
        except Refusal as refusal:
            return refusal
        traceparent = reading.traceparent(self.request._request)
        return Asked(self.principal, item.idempotency_key, item, traceparent)


class OneOperation(ApiView):
    @documented("read_operation", "One operation", headers=[WAIT_HEADER], answers=OperationShape)
    def get(self, request: Request, id: str) -> Response:
        op = representation.find(self.principal, id)
        return self.wait_for(Response(represent(op)), op)


class Events(ApiView):
    @documented(
        "list_events",
        "An operation's history, oldest first",
        query=[Paging],
        answers=shapes.EventPage,
    )
    def get(self, request: Request, id: str) -> Response:
        events = Event.objects.filter(chain=representation.find(self.principal, id).id)
        return self.page(events, _represent_events, order="seq")


class Cancel(ApiView):
    @documented(
        "cancel_operation",
        "Stop any further send; what may have been sent is still reconciled",
        headers=[WAIT_HEADER],
        answers=OperationShape,
    )
    def post(self, request: Request, id: str) -> Response:
        op = planning.cancel_as(self.principal, representation.find(self.principal, id))
        return self.wait_for(Response(represent(op)), op)


class Compensate(ApiView):
    @documented(
        "compensate_operation",
        "Compensate an applied effect with a new operation; safe to repeat",
        headers=[WAIT_HEADER],
        answers=OperationShape,
    )
    def post(self, request: Request, id: str) -> Response:
        op = offsets.compensate(self.principal, id)
        return self.wait_for(Response(represent(op)), op)


class Tools(ApiView):
    @documented("list_tools", "The caller's tools and their guarantees", answers=shapes.ToolPage)
    def get(self, request: Request) -> Response:
        return Response({"results": representation.represent_tools(self.principal), "next": None})


def _represent_events(events: Sequence[Event]) -> list[View]:
    return [shapes.EventShape.of(event, data=data_of(event)) for event in events]


def _batch_result(result: Submitted | Refusal) -> dict[str, Any]:
    if isinstance(result, Refusal):
        return {"status": result.code.status, "problem": result.as_problem()}
    return {"status": status_of(result), "operation": represent(result.operation)}
