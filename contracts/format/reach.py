"""What of a worker's host each tenant's contracts may use."""

import os
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from django.conf import settings

from tenants import DEFAULT_TENANT

SETTING = "ONCELY_TENANT_REACH"
_OWN_VARIABLES = ("ONCELY_", "OTEL_EXPORTER_", "PGPASSWORD")
_HARMLESS_VARIABLES = ("ONCELY_ENVIRONMENT", "ONCELY_PUBLIC_URL")
# A process's environment and open files show there.
_SYSTEM_FOLDERS = ("/proc", "/sys")


class NotConfigured(Exception):
    """A contract cannot have a value just now. The message names it, and holds no value."""


class Unset(NotConfigured):
    """There is no such value, so a default may stand in."""


@dataclass(frozen=True)
class Reach:
    """The default tenant has, besides what it was given, all that no other tenant was given."""

    tenant: str
    given: tuple[str, ...]
    given_to_others: tuple[str, ...]

    def require_variable(self, name: str, value: str = "") -> None:
        what = f"The variable {name}"
        if name.startswith(_OWN_VARIABLES) and name not in _HARMLESS_VARIABLES:
            raise _ours(what)
        self.require(name, what)
        self.require_not_ours(what, value)

    def require(self, name: str, what: str) -> None:
        """`name` is a variable's, or stands for a power of the host, like `aws:default`."""

        def is_among(globs: tuple[str, ...]) -> bool:
            # `*` gives every variable, and no power.
            return any(fnmatchcase(name, g) and (":" in g) == (":" in name) for g in globs)

        is_taken = ":" not in name and is_among(self.given_to_others)
        self._require(is_among(self.given), is_taken, what, name)

    def require_file(self, path: str, what: str) -> str:
        """Returns where its links and `..` lead, which is what is judged."""
        written = os.path.abspath(os.path.expanduser(path))  # noqa: PTH100, PTH111 (never raise)
        real = os.path.realpath(os.path.expanduser(path))  # noqa: PTH111
        if _is_within(real, (*_SYSTEM_FOLDERS, *settings.ONCELY_OWN_FILES)):
            raise _ours(what)
        is_taken = _is_within(real, self.given_to_others) or written in self.given_to_others
        self._require(_is_within(real, self.given), is_taken, what, "its folder")
        return real

    def require_not_ours(self, what: str, value: str) -> None:
        """Oncely's secrets often come from a variable or a file of another name."""
        if any(secret in value for secret in settings.ONCELY_OWN_SECRETS):
            raise _ours(what)

    def _require(self, is_given: bool, is_taken: bool, what: str, entry: str) -> None:
        if not is_given and (is_taken or self.tenant != DEFAULT_TENANT):
            raise NotConfigured(
                f"{what} has not been given to the tenant {self.tenant}. "
                f"To give it, list {entry} for {self.tenant} in {SETTING}."
            )


def reach_of(tenant: str) -> Reach:
    return _reach(tenant, settings.ONCELY_TENANT_REACH)


@lru_cache(maxsize=4096)
def _reach(tenant: str, entries: tuple[tuple[str, str], ...]) -> Reach:
    given = tuple(entry for whom, entry in entries if fnmatchcase(tenant, whom))
    others = tuple(entry for _, entry in entries if entry not in given)
    return Reach(tenant, given, others if tenant == DEFAULT_TENANT else ())


def _is_within(real: str, places: tuple[str, ...]) -> bool:
    paths = (os.path.realpath(place) for place in places if place.startswith("/"))
    return any(Path(real).is_relative_to(path) for path in paths)


def _ours(what: str) -> NotConfigured:
    return NotConfigured(f"{what} is Oncely's own, and no contract may read it.")
