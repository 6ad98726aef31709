"""REST for approvers."""

from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import Field, WithJsonSchema
from rest_framework.request import Request
from rest_framework.response import Response

from api.rest.base import ApiView, Paging, documented
from api.rest.shapes import ApprovalPage
from approvals import amending, decisions, representation
from approvals.eligibility import waiting_for
from approvals.models import Approval, Decision
from approvals.representation import ApprovalInFull, ApprovalShape
from contracts.format.base import AnyCase
from operations.requests import Body, Label, Prose


class ApprovalFilters(Body):
    status: Annotated[
        Literal[
            "pending", "approved", "rejected", "expired", "revoked", "void", "withdrawn", "all"
        ],
        AnyCase,
    ] = "pending"
    tool: Label = ""
    operation_id: UUID | None = None
    mine: bool = False
    """Only those that the caller may decide on, and has not."""


class DecisionBody(Body):
    digest: Annotated[Label, AnyCase]
    """That of the approval as the person saw it."""
    comment: Annotated[Prose, Field(max_length=decisions.MAX_COMMENT_LENGTH)] = ""
    """On a rejection or a revocation, the agent reads it in the operation's `detail`."""


class AmendmentBody(DecisionBody):
    arguments: Annotated[Any, WithJsonSchema({"type": ["object", "string"]})]
    """The ones to change, each among the approval's `editable`. A null takes one away."""
    comment: Annotated[Prose, Field(max_length=decisions.MAX_COMMENT_LENGTH)] = ""
    """The agent and the next approver read it."""


class ApprovalList(ApiView):
    @documented(
        "list_approvals", "List approvals", answers=ApprovalPage, query=[ApprovalFilters, Paging]
    )
    def get(self, request: Request) -> Response:
        rows, wanted = decisions.visible_to(self.principal), self.query(ApprovalFilters)
        if wanted.status != "all":
            rows = rows.filter(status=Approval.Status(wanted.status))
        if wanted.tool:
            rows = rows.filter(tool__name=wanted.tool)
        if wanted.operation_id:
            rows = rows.filter(operation=wanted.operation_id)
        if wanted.mine:
            rows = rows.filter(pk__in=waiting_for(self.principal))
        return self.page(rows.defer("sealed"), representation.represent_all)


class OneApproval(ApiView):
    @documented("read_approval", "Read an approval", answers=ApprovalInFull)
    def get(self, request: Request, id: str) -> Response:
        approval = decisions.find(self.principal, id)
        return Response(representation.represent_for(self.principal, approval))


class Deciding(ApiView):
    def decide(self, approval_id: str, choice: Decision.Choice) -> Response:
        approval, said = decisions.find(self.principal, approval_id), self.body(DecisionBody)
        decided = decisions.decide(self.principal, approval.pk, choice, said.digest, said.comment)
        return Response(representation.represent_all([decided])[0])


class Approve(Deciding):
    @documented("approve", "Approve a request", answers=ApprovalShape, body=DecisionBody)
    def post(self, request: Request, id: str) -> Response:
        return self.decide(id, Decision.Choice.APPROVE)


class Reject(Deciding):
    @documented("reject", "Reject a request", answers=ApprovalShape, body=DecisionBody)
    def post(self, request: Request, id: str) -> Response:
        return self.decide(id, Decision.Choice.REJECT)


class Revoke(Deciding):
    @documented("revoke", "Revoke an approval", answers=ApprovalShape, body=DecisionBody)
    def post(self, request: Request, id: str) -> Response:
        return self.decide(id, Decision.Choice.REVOKE)


class Amend(ApiView):
    @documented(
        "amend",
        "Change a request's arguments; answers with the new approval, for someone else to give",
        answers=ApprovalShape,
        body=AmendmentBody,
    )
    def post(self, request: Request, id: str) -> Response:
        approval, said = decisions.find(self.principal, id), self.body(AmendmentBody)
        new = amending.amend(self.principal, approval.pk, said.digest, said.arguments, said.comment)
        return Response(representation.represent_all([new])[0])
