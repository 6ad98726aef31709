from typing import Any

from django.db import connection
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from foundation.database import TRANSIENT
from foundation.errors import UNAUTHENTICATED
from tenants.authentication import authenticate_key, bearer_key, is_unvouched
from tenants.models import Principal


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Principal, None] | None:
        raw = bearer_key(request.META.get("HTTP_AUTHORIZATION", ""))
        if not raw:
            return None
        principal = authenticate_key(raw)
        if principal is None:
            raise AuthenticationFailed(f"{UNAUTHENTICATED.title}.")
        if is_unvouched(principal):
            raise AuthenticationFailed("Sign in to the console again, and this token will work.")
        return principal, None

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


def caller_of(authorization: str) -> Principal | None:
    """None for whomever `BearerAuthentication` would refuse."""
    if not (raw := bearer_key(authorization)):
        return None
    try:
        principal = authenticate_key(raw)
    except TRANSIENT:
        # This was the request's first query, so the connection may have died while idle.
        connection.close()
        principal = authenticate_key(raw)
    return None if principal is None or is_unvouched(principal) else principal


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = BearerAuthentication
    name = "bearer"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        description = "An agent's key or a person's token."
        return {"type": "http", "scheme": "bearer", "description": description}
