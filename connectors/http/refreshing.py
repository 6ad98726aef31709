"""An access token for an account's refresh token, which the provider may replace at each use."""

import json
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from connectors.http import token_endpoint
from connectors.http.format import HttpConnection
from connectors.transport import Exchange, NoAnswer, NothingWritten, NoToken
from contracts.answers import Cause, Outcome
from contracts.classification import reason
from tenants.token_store import Access, Result, TokenStore, Turn, Unavailable

REFRESH_SECONDS = 20
STORING_SECONDS = 10
_POLL_SECONDS = 0.1
_MAY_BE_SPENT = (
    " An earlier refresh got no answer, and may have spent the refresh token. "
    "Give the account a new one."
)


class Refresher:
    """For one connection's settings. One thread at a time calls `access`."""

    def __init__(self, hide: Callable[..., None]) -> None:
        self._hide = hide
        self._running: Future[Access] | None = None
        # An answer that the database has not taken yet. It may hold the only good refresh token.
        self._unstored: tuple[Turn, Result] | None = None

    def access(self, connection: HttpConnection, terms: Exchange, stale: str) -> Access:
        """The refresh outlives a call that stops waiting, since to hang up could lose the token."""
        if self._running is None or self._running.done():
            self._running = Future()
            arguments = (self._running, connection, stale, terms.deadline)
            threading.Thread(target=self._run, args=arguments, name="refresh", daemon=False).start()
        try:
            return self._running.result(terms.seconds_left())
        except TimeoutError:
            raise NoToken("the refresh is still under way.") from None

    def _run(
        self, access: Future[Access], connection: HttpConnection, stale: str, deadline: float
    ) -> None:
        try:
            access.set_result(self._obtain(connection, stale, deadline))
        except Unavailable as error:
            access.set_exception(NoToken(f"{error}."))
        except NoToken as error:
            access.set_exception(error)
        except Exception as error:
            # The call itself is unsent, whatever it was.
            access.set_exception(NoToken(f"the refresh failed ({type(error).__name__})."))

    def _obtain(self, connection: HttpConnection, stale: str, deadline: float) -> Access:
        grant = connection.oauth2
        assert grant and grant.refresh_token
        account = grant.refresh_token.source.account
        assert account
        asked = (grant.token_url, grant.client_id, grant.scopes, grant.audience)
        purpose = json.dumps([each and each.resolve() for each in asked])
        self._store(account.tokens)
        given, needs = grant.refresh_token.resolve(), REFRESH_SECONDS + STORING_SECONDS
        while True:
            # Read before the turn is taken, so that a worker that was frozen sends nothing late.
            until = time.monotonic() + REFRESH_SECONDS
            if found := account.tokens.begin(given, purpose, stale, needs):
                break
            if time.monotonic() >= deadline:
                raise NoToken("another worker's refresh is still under way.")
            time.sleep(_POLL_SECONDS)
        if isinstance(found, Access):
            return found
        result, failure = _refresh(connection, found, until)
        self._hide(found.refresh_token, result.refresh_token, result.access and result.access.token)
        self._unstored = found, result
        self._store(account.tokens)
        if not result.access:
            raise failure
        return result.access

    def _store(self, store: TokenStore) -> None:
        until = time.monotonic() + STORING_SECONDS
        while self._unstored:
            try:
                store.finish(*self._unstored)
                self._unstored = None
            except Unavailable:
                if time.monotonic() >= until:
                    raise
                time.sleep(_POLL_SECONDS)


def _refresh(connection: HttpConnection, turn: Turn, until: float) -> tuple[Result, NoToken]:
    """What to store, and what to say if that holds no access token."""
    terms = Exchange(request={}, send_by=until, deadline=until)
    try:
        response = token_endpoint.ask(
            connection, terms, grant_type="refresh_token", refresh_token=turn.refresh_token
        )
    except NothingWritten as error:
        return Result(), NoToken(str(error))
    except NoAnswer as error:
        return Result(is_in_doubt=True), NoToken(f"the refresh got no answer. {error}")
    answer = token_endpoint.fields_of(response)
    is_good = response.outcome is Outcome.SUCCEEDED
    if is_good and not answer.get("error"):
        rotated = answer.get("refresh_token")
        rotated = rotated if isinstance(rotated, str) else ""
        result = Result(rotated, token_endpoint.access_in(response), is_in_doubt=True)
        return result, NoToken("the answer holds no access_token.")
    # GitHub and Slack refuse with a 200 that holds an `error`.
    if is_good or response.outcome is Outcome.FAILED:
        detail = f"{reason(response)}." + _MAY_BE_SPENT * turn.is_in_doubt
        return Result(), NoToken(detail, Cause.UNAUTHORIZED)
    return Result(is_in_doubt=response.outcome is not Outcome.RETRY), NoToken(reason(response))
