"""An account's refresh token, on Authlib's server, where each one works once."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from connectors.http import refreshing
from connectors.transport import Exchange
from foundation.errors import Refusal
from operations import credentials
from tenants import accounts, oauth_tokens
from tenants.models import Account
from tests.observability.history import tables_holding
from tests.secrets.oauth_server import (
    CLIENT_SECRET,
    FIRST_TOKEN,
    Issued,
    OAuthServer,
    notes_contract,
)
from tests.secrets.tools import give
from tests.support.processes import eventually


@pytest.fixture
def provider(world, restart):
    with OAuthServer() as server:
        world.apply(json.dumps(notes_contract(server.url)))
        give(world, CLIENT_SECRET=CLIENT_SECRET, REFRESH_TOKEN=FIRST_TOKEN)
        yield server


def add(world, text, within="1m"):
    op = world.submit("notes.add", {"text": text})
    world.settle(within=within)
    return world.get(op)


def test_each_rotated_token_is_used_next_by_whichever_worker(world, provider, restart):
    first = add(world, "a")
    restart()
    add(world, "b")
    assert provider.presented == [FIRST_TOKEN]

    provider.expire_access()
    # A script that sets the same values again brings back no spent token.
    give(world, CLIENT_SECRET=CLIENT_SECRET, REFRESH_TOKEN=FIRST_TOKEN, OTHER="something")
    restart()
    last = add(world, "c")
    assert provider.notes == ["a", "b", "c"]
    assert provider.presented == [token.refresh_token for token in provider.tokens[:2]]
    # Calls in doubt lose nothing by a rotation.
    assert first.credentials == last.credentials
    for token in (provider.tokens[2].access_token, *(t.refresh_token for t in provider.tokens)):
        assert tables_holding(token) == set()


def test_workers_that_need_a_token_at_once_refresh_once(world, provider):
    connection = credentials.contract_for(world.submit("notes.add", {"text": "a"})).connection
    provider.after_refresh = lambda: time.sleep(0.3)

    def as_a_worker(_):
        terms = Exchange(request={}, send_by=0, deadline=time.monotonic() + 30)
        return refreshing.Refresher(lambda *_: None).access(connection, terms, "").token

    with ThreadPoolExecutor(6) as workers:
        assert set(workers.map(as_a_worker, range(6))) == {provider.tokens[1].access_token}
    assert provider.presented == [FIRST_TOKEN]


def test_tokens_that_another_worker_got_after_the_claim_are_scrubbed(world, provider, restart):
    for text in "ab":
        world.submit("notes.add", {"text": text})
    for job in world.claim():
        restart()
        world.finish([job])
    assert len(provider.notes) == 2 and tables_holding(provider.tokens[1].refresh_token) == set()


def test_a_refresh_that_outlasts_the_call_is_still_stored(world, provider):
    document = notes_contract(provider.url)
    document["call"]["timeout"] = "300ms"
    world.apply(json.dumps(document))
    provider.after_refresh = lambda: not answer.wait(30) or None
    answer = threading.Event()
    op = world.submit("notes.add", {"text": "a"})
    world.finish(world.claim())
    assert (world.get(op).effect, provider.notes) == ("none", [])

    eventually(lambda: provider.presented, "the refresh to arrive")
    answer.set()
    eventually(lambda: not Account.objects.get().refreshing_until, "the refresh to be stored")
    world.apply(json.dumps(notes_contract(provider.url)))
    assert add(world, "b").state == "succeeded" and provider.presented == [FIRST_TOKEN]


def test_a_token_is_not_used_until_it_is_stored(world, provider, monkeypatch):
    def unavailable(*_):
        raise oauth_tokens.Unavailable("the database cannot be reached")

    with monkeypatch.context() as outage:
        outage.setattr(refreshing, "STORING_SECONDS", 0)
        outage.setattr(oauth_tokens.Store, "finish", unavailable)
        op = add(world, "a", within="10s")
        assert (op.state, provider.notes) == ("ready", [])
    world.settle(within="10m")
    assert provider.notes == ["a"] and provider.presented == [FIRST_TOKEN]


@pytest.mark.parametrize("lost", [("Bad gateway", 502), ("<h1>Hello</h1>", 200)])
def test_a_lost_answer_that_spent_the_token_is_named_and_loses_no_call(world, provider, lost):
    provider.after_refresh = iter([lost, *[None] * 99]).__next__
    op = add(world, "a", within="5m")
    assert (op.state, op.effect) == ("ready", "none")
    assert "invalid_grant" in op.detail and "may have spent the refresh token" in op.detail

    provider.tokens.append(Issued("granted-anew-3c9e"))
    give(world, REFRESH_TOKEN="granted-anew-3c9e")
    world.settle(within="30m")
    assert world.get(op).state == "succeeded" and provider.notes == ["a"]


def test_a_revoked_token_is_not_blamed_on_a_lost_answer(world, provider):
    provider.tokens[0].is_spent = True
    op = add(world, "a", within="10s")
    assert op.state == "ready" and "invalid_grant" in op.detail and "spent" not in op.detail


def test_a_long_outage_of_the_token_endpoint_uses_up_no_attempts(world, provider):
    world.apply(json.dumps(notes_contract(provider.url, retry={"attempts": 2, "deadline": "5s"})))
    provider.accepts_spent_tokens = True
    provider.after_refresh = iter([*[("Down", 503)] * 6, None]).__next__
    assert add(world, "a", within="1h").state == "succeeded" and len(provider.presented) == 7


def test_a_dead_workers_turn_ends(world, provider):
    store = oauth_tokens.Store(world.tenant.pk, "acme")
    assert not store.begin(FIRST_TOKEN, "", "", 30).is_in_doubt
    assert store.begin(FIRST_TOKEN, "", "", 30) is None
    world.advance("31s")
    assert add(world, "a").state == "succeeded"


def test_a_late_answer_replaces_no_later_one(world, provider):
    store = oauth_tokens.Store(world.tenant.pk, "acme")
    late = store.begin(FIRST_TOKEN, "", "", 30)
    world.advance("31s")
    store.finish(store.begin(FIRST_TOKEN, "", "", 30), oauth_tokens.Result("newer"))
    store.finish(late, oauth_tokens.Result("older"))
    assert store.begin(FIRST_TOKEN, "", "", 30).refresh_token == "newer"


def test_removing_the_account_erases_its_tokens(world, provider):
    add(world, "a")
    assert Account.objects.get().issued
    accounts.remove_account(world.tenant.pk, "acme")
    assert not Account.objects.get().issued


def test_a_refresh_token_must_be_an_accounts(world):
    document = notes_contract("https://notes.example")
    document["http"]["oauth2"]["refresh_token"] = "${REFRESH_TOKEN}"
    with pytest.raises(Refusal, match="successors are stored"):
        world.apply(json.dumps(document))
