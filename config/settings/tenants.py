"""What contracts may read of this host."""

import re
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from config.settings.core import ONCELY_HOME, SECRET_KEY
from config.settings.environment import text

_ENTRY = re.compile(r"[\w*?]+|/[^*]*|(aws|python):\S+|mcp:command")
# Anything shorter could be part of another value by chance.
_SHORTEST_SECRET = 16


def _reach(name: str) -> tuple[tuple[str, str], ...]:
    """Pairs of a glob of tenants and what they are given."""
    pairs, tenants = [], ""
    for word in filter(None, re.split(r"[\s,;]+", re.sub(r"\s*=\s*", "=", text(name)))):
        whom, _, entry = word.rpartition("=")
        tenants = whom.lower() or tenants
        if not (tenants and _ENTRY.fullmatch(entry)):
            raise ImproperlyConfigured(
                f"{name}: cannot read {word!r}; write it like: acme=ACME_*,/run/secrets/acme"
            )
        pairs.append((tenants, entry))
    return tuple(pairs)


ONCELY_TENANT_REACH = _reach("ONCELY_TENANT_REACH")
_at_home = (str(ONCELY_HOME / name) for name in ("secret-key", "oncely.sqlite3", "attempts"))
ONCELY_OWN_FILES = tuple(
    str(Path(path).expanduser().absolute()) for path in (*_at_home, text("ONCELY_ENV_FILE")) if path
)
_with_logins = (text(name) for name in ("ONCELY_DATABASE_URL", "ONCELY_REDIS_URL"))
ONCELY_OWN_SECRETS = tuple(
    secret
    for secret in (SECRET_KEY, *(url for url in _with_logins if re.search(r"://.*:.+@", url)))
    if len(secret) >= _SHORTEST_SECRET
)
