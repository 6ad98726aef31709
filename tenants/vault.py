"""Keys that live wrapped in the database, and what is hashed or sealed with them."""

import hmac
import secrets
import time
from base64 import urlsafe_b64encode
from functools import cache, lru_cache

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.conf import settings
from django.db import transaction

from foundation.errors import Refusal
from foundation.signing import signature
from tenants.errors import WRONG_MASTER_SECRET
from tenants.models import DataKey, Tenant

# A running process starts to seal with a new data key within this long.
ROTATION_SECONDS = 60


def keyed_hash(tenant_id: int, purpose: str, data: bytes) -> str:
    return signature(_derived_key(tenant_id, purpose), data)


def audit_key(tenant_id: int) -> bytes:
    return _derived_key(tenant_id, "audit chain")


def signing_key(tenant_id: int) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(_derived_key(tenant_id, "audit checkpoints"))


@cache
def _derived_key(tenant_id: int, purpose: str) -> bytes:
    return hmac.digest(_tenant_key(tenant_id), purpose.encode(), "sha256")


def seal(plain: bytes) -> str:
    name = _newest_data_key(int(time.monotonic() // ROTATION_SECONDS))
    return f"{name}:{_data_key(name).encrypt(plain).decode()}"


def unseal(sealed: str) -> bytes:
    name, _, token = sealed.partition(":")
    return _data_key(name).decrypt(token)


def check() -> None:
    """Refuses unless the master secret opens every stored key."""
    for model in (Tenant, DataKey):
        for wrapped in model.objects.values_list("wrapped_key", flat=True):
            _unwrap(wrapped)


def new_wrapped_key() -> str:
    check()  # A key wrapped under a mistyped secret would stop every other host.
    return _master().encrypt(secrets.token_bytes(32)).decode()


def add_data_key() -> DataKey:
    key = DataKey.objects.create(name=secrets.token_hex(4), wrapped_key=new_wrapped_key())
    _newest_data_key.cache_clear()
    return key


@transaction.atomic
def rewrap() -> int:
    """Wraps every stored key under the present master secret, and counts them."""
    rows: list[Tenant | DataKey] = [*Tenant.objects.order_by("pk"), *DataKey.objects.all()]
    for row in rows:
        row.wrapped_key = _master().encrypt(_unwrap(row.wrapped_key)).decode()
        row.save(update_fields=["wrapped_key"])
    return len(rows)


def forget() -> None:
    """Drops the cached keys, for when the database is replaced under a live process."""
    for cached in (_derived_key, _tenant_key, _data_key, _newest_data_key):
        cached.cache_clear()


@cache
def _tenant_key(tenant_id: int) -> bytes:
    return _unwrap(Tenant.objects.get(pk=tenant_id).wrapped_key)


@cache
def _data_key(name: str) -> Fernet:
    return _cipher(_unwrap(DataKey.objects.get(name=name).wrapped_key))


@lru_cache(maxsize=1)
def _newest_data_key(_period: int) -> str:
    return DataKey.objects.latest("pk").name


def _cipher(key: bytes) -> Fernet:
    return Fernet(urlsafe_b64encode(key))


def _master() -> MultiFernet:
    return MultiFernet(
        _cipher(hmac.digest(secret.encode(), b"oncely key wrapping", "sha256"))
        for secret in (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)
    )


def _unwrap(wrapped: str) -> bytes:
    try:
        return _master().decrypt(wrapped)
    except InvalidToken:
        raise Refusal(
            WRONG_MASTER_SECRET,
            "This database's keys were wrapped under another master secret. "
            "Set ONCELY_SECRET_KEY to the one that the other hosts use.",
        ) from None
