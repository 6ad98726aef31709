"""Who a bearer key belongs to."""

from hashlib import sha256

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.utils import timezone

from foundation.rows import fetch
from tenants.models import Principal

KEY_PREFIX = "oncely_"

# `ApiKey.live_at` for hand-written statements; it takes the time.
KEY_IS_LIVE = "k.revoked_at IS NULL AND (k.expires_at IS NULL OR k.expires_at > %s)"

# In the model's order, which `from_db` relies on.
_FIELDS = ("id", "tenant_id", "kind", "name", "username", "email", "acts_for", "accounts")
_OWNER = f"""
    SELECT {", ".join(f"p.{field}" for field in _FIELDS)}
    FROM tenants_apikey k JOIN tenants_principal p ON p.id = k.principal_id
    WHERE k.digest = %s AND p.is_active AND {KEY_IS_LIVE}
"""


def digest_of_key(raw: str) -> str:
    """Keys are 192 random bits, so a fast, unsalted hash is enough."""
    return sha256(raw.encode(errors="replace")).hexdigest()


def authenticate_key(raw: str) -> Principal | None:
    """Written in SQL because every request runs it, and the ORM would cost more than the query."""
    found = fetch(_OWNER, [digest_of_key(raw), timezone.now()])
    if not found:
        return None
    return Principal.from_db("default", (*_FIELDS, "is_active"), (*found[0], True))


def bearer_key(authorization: str) -> str:
    """The key in an `Authorization` header, or "" if there is none."""
    scheme, _, key = authorization.strip().partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""


def is_unvouched(principal: Principal) -> bool:
    """Only a sign-in shows that the identity provider still knows someone."""
    if principal.is_agent or not settings.ONCELY_OIDC_ISSUER:
        return False
    since = timezone.now() - settings.ONCELY_OIDC_TRUST_FOR
    return bool(SocialAccount.objects.filter(user=principal, last_login__lt=since).exists())
