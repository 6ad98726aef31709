"""What only REST answers with. An object's own shape is in its app's `representation.py`."""

from datetime import datetime
from typing import Any

from pydantic import create_model

from approvals.representation import ApprovalShape
from foundation.shapes import NO_SOURCE, Shape
from operations.representation import OperationShape, ToolShape
from recovery.representation import CaseInBrief, CaseShape, GroupShape, WorkflowShape


class Problem(Shape):
    type: str
    title: str
    status: int
    code: str
    """Stable, for programs."""
    detail: str
    """The cause, for people and models."""
    field: str | None = None


class BatchResult(Shape):
    status: int
    """What this item would have been answered with by itself."""
    operation: OperationShape | None = None
    problem: Problem | None = None


class BatchResults(Shape):
    results: list[BatchResult]


class EventShape(Shape):
    seq: int
    at: datetime
    kind: str
    actor: str
    data: dict[str, Any]


class NextCase(Shape):
    case: CaseShape | None
    """Null if every open case is held, or awaits confirmation."""


class CaseResult(Shape):
    id: str
    status: int
    """What this case would have been answered with by itself."""
    case: CaseInBrief | None = None
    problem: Problem | None = None


class CaseResults(Shape):
    results: list[CaseResult]


def _page(name: str, item: Any) -> type[Shape]:
    fields: dict[str, Any] = {"results": (list[item], ...), "next": (str | None, ...)}
    return create_model(name, __base__=Shape, __cls_kwargs__=NO_SOURCE, **fields)


ApprovalPage = _page("ApprovalPage", ApprovalShape)
CasePage = _page("CasePage", CaseInBrief)
EventPage = _page("EventPage", EventShape)
GroupPage = _page("GroupPage", GroupShape)
OperationPage = _page("OperationPage", OperationShape)
ToolPage = _page("ToolPage", ToolShape)
WorkflowPage = _page("WorkflowPage", WorkflowShape)
