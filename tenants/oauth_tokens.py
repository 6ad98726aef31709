"""The tokens that a provider issues for an account's refresh token, shared by all workers.

They are kept apart from the values that an administrator gave, and under the refresh token that
they descend from. So a rotation by the provider is no change of credentials, and setting the same
values again brings back no spent token.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from functools import lru_cache

from django.db import connection, transaction

from foundation import clock
from foundation.database import TRANSIENT
from tenants import accounts, vault
from tenants.models import Account
from tenants.token_store import Access, Result, Turn, Unavailable

_EARLIER_KEPT = 20
_LONGEST_WAIT_SECONDS = 5
# However many jobs run, they take one more connection between them.
_connecting = threading.Lock()


@dataclass(repr=False)
class _Grant:
    refresh_token: str
    is_in_doubt: bool = False
    # By purpose: a token, and until when it may be used, in seconds since 1970.
    access: dict[str, tuple[str, float]] = field(default_factory=dict)


@dataclass(repr=False)
class _Issued:
    grants: dict[str, _Grant]
    # Every recent token, the latest last.
    tokens: list[str]

    @classmethod
    def open(cls, sealed: str) -> "_Issued":
        plain = json.loads(vault.unseal(sealed)) if sealed else {"grants": {}, "tokens": []}
        return cls({k: _Grant(**grant) for k, grant in plain["grants"].items()}, plain["tokens"])

    def sealed(self) -> str:
        return vault.seal(json.dumps(asdict(self)).encode())


@lru_cache(maxsize=20_000)
def tokens_in(sealed: str) -> tuple[str, ...]:
    """For scrubbing. `sealed` is an account's `issued`."""
    issued = _Issued.open(sealed)
    in_use = [token for each in issued.grants.values() for token, _ in each.access.values()]
    return (*issued.tokens, *in_use, *(each.refresh_token for each in issued.grants.values()))


@dataclass(frozen=True)
class Store:
    """Called from a job's thread. Each call is a short transaction of its own."""

    tenant_id: int
    account: str

    def begin(self, given: str, purpose: str, stale: str, needs: float) -> Access | Turn | None:
        """A token other than `stale`, or the turn to get one. None while another has the turn."""
        with self._locked() as account:
            if not account.sealed:
                raise Unavailable(f"the account {self.account} has been removed")
            now, issued = clock.now(), _Issued.open(account.issued)
            grant = issued.grants.setdefault(given, _Grant(given))
            token, until = grant.access.get(purpose, ("", 0.0))
            if token != stale and until > now.timestamp():
                return Access(token, until - now.timestamp(), tuple(issued.tokens))
            if account.refreshing_until and account.refreshing_until > now:
                return None
            account.refreshing_until = now + timedelta(seconds=needs)
            turn = Turn(
                given, purpose, grant.refresh_token, account.refreshing_until, grant.is_in_doubt
            )
            # Recorded first, as this worker may die with the answer.
            grant.is_in_doubt = True
            grant.access.pop(purpose, None)
            self._save(account, issued)
            return turn

    def finish(self, turn: Turn, result: Result) -> None:
        """Safe to repeat. A late answer counts too, unless a later one has been stored."""
        with self._locked() as account:
            if not account.sealed:
                return
            issued, access = _Issued.open(account.issued), result.access
            is_on_time = account.refreshing_until == turn.ends_at
            new = (result.refresh_token, access.token if access else "")
            issued.tokens = [*issued.tokens, *filter(None, new)][-_EARLIER_KEPT:]
            grant = issued.grants.get(turn.given)
            if grant and grant.refresh_token == turn.refresh_token and (is_on_time or any(new)):
                grant.refresh_token = result.refresh_token or grant.refresh_token
                grant.is_in_doubt = not any(new) and (result.is_in_doubt or turn.is_in_doubt)
                if access:
                    until = clock.now().timestamp() + access.seconds_left
                    grant.access[turn.purpose] = access.token, until
            if is_on_time:
                account.refreshing_until = None
            self._save(account, issued)

    def remember(self, token: str) -> None:
        """Only so that other processes scrub it too."""
        with self._locked() as account:
            if account.sealed:
                issued = _Issued.open(account.issued)
                issued.tokens = [*issued.tokens, token][-_EARLIER_KEPT:]
                self._save(account, issued)

    def _save(self, account: Account, issued: _Issued) -> None:
        stored = accounts.read(self.tenant_id, self.account)
        assert stored
        known = {*stored.given.values(), *stored.retired}
        issued.grants = {given: each for given, each in issued.grants.items() if given in known}
        account.issued = issued.sealed()
        account.save(update_fields=["issued", "refreshing_until"])

    @contextmanager
    def _locked(self) -> Iterator[Account]:
        if not _connecting.acquire(timeout=_LONGEST_WAIT_SECONDS):
            raise Unavailable("the database is busy")
        was_connected = connection.connection is not None
        try:
            with transaction.atomic(durable=True):
                rows = Account.objects.select_for_update(no_key=True)
                yield rows.get(tenant=self.tenant_id, name=self.account)
        except TRANSIENT:
            raise Unavailable("the database cannot be reached") from None
        finally:
            _connecting.release()
            if not was_connected:
                connection.close()
