from typing import Annotated, Any

from pydantic import BeforeValidator
from rest_framework.request import Request
from rest_framework.response import Response

from api.rest.base import ApiView, Paging, documented
from foundation.errors import FORBIDDEN, Refusal
from foundation.shapes import Shape
from operations.accounts import services
from operations.accounts.representation import (
    AccountShape,
    RemovedAccount,
    StoppedOperation,
    represent_all,
)
from operations.requests import Body
from tenants import accounts
from tenants.roles import Role, on_every_tool

_Value = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]


class AccountValues(Body):
    values: dict[str, _Value | None]
    """By name. Values that are not named stay as they are, and null takes one away."""


class Removal(Body):
    force: bool = False
    """Even with unsettled operations: the unsent stop, and those in doubt get a case."""


class AccountPage(Shape):
    results: list[AccountShape]
    next: str | None


class _AdminView(ApiView):
    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if on_every_tool(Role.ADMIN) not in self.principal.roles:
            raise Refusal(FORBIDDEN, "Only an admin of every tool may see or change accounts.")


class Accounts(_AdminView):
    @documented("list_accounts", "Accounts, by name", query=[Paging], answers=AccountPage)
    def get(self, request: Request) -> Response:
        return self.page(accounts.list_accounts(self.principal.tenant_id), represent_all, "name")


class OneAccount(_AdminView):
    http_method_names = ["get", "head", "put", "delete"]

    @documented("read_account", "One account, without its values", answers=AccountShape)
    def get(self, request: Request, name: str) -> Response:
        return Response(represent_all([accounts.get_account(self.principal.tenant_id, name)])[0])

    @documented(
        "set_account",
        "Add an account, or change some of its values",
        body=AccountValues,
        answers=AccountShape,
    )
    def put(self, request: Request, name: str) -> Response:
        admin, values = self.principal, self.body(AccountValues).values
        account = services.set_account(admin.tenant_id, name, values, admin.label)
        return Response(represent_all([account])[0])

    @documented(
        "remove_account",
        "Erase an account's values; 409 while it has unsettled operations",
        query=[Removal],
        answers=RemovedAccount,
    )
    def delete(self, request: Request, name: str) -> Response:
        admin, force = self.principal, self.query(Removal).force
        stopped = services.remove_account(admin.tenant_id, name, admin.label, force=force)
        return Response({"name": name, "operations": [StoppedOperation.of(op) for op in stopped]})
