"""HMAC-SHA256, for keys that sign many messages."""

from functools import lru_cache

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC


def signature(key: bytes, message: bytes) -> str:
    """`hmac.digest` would set the key up again, and hand the interpreter to another thread."""
    signer = _signer(key).copy()
    signer.update(message)
    return signer.finalize().hex()


@lru_cache(maxsize=4096)
def _signer(key: bytes) -> HMAC:
    return HMAC(key, SHA256())
