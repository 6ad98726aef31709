"""Submissions that share a turn in the web process are each checked as if they had come alone."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest.mock import Mock, call

import httpx
import pytest
from django.db import connection, transaction

from api import throttle
from cli.connections import _Pairing
from config.asgi import application
from contracts.models import Tool
from foundation.rows import fetch, fetch_each, unsaved
from operations.models import Operation
from tests.support.tools import REFUND

CALL = {"tool": "payments.refund", "arguments": REFUND}
WAITING = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND objid = 7 AND NOT granted"


@pytest.fixture
def together(world, api_threads):
    world.tool()
    client = httpx.AsyncClient(
        transport=httpx.ASGITransport(application),
        base_url="http://localhost/api/v1",
        headers={"Authorization": f"Bearer {world.key_of(world.agent)}"},
    )

    async def post(headers):
        return await asyncio.gather(
            *(client.post("/operations", json=CALL, headers=each) for each in headers)
        )

    return lambda *headers: asyncio.run(post(headers))


def test_each_is_checked_for_its_host_and_its_headers(together):
    answers = together(
        {"Idempotency-Key": "a", "Host": "elsewhere.test"},
        {"Idempotency-Key": '"b'},
        {"Idempotency-Key": "c"},
    )
    assert [answer.status_code for answer in answers] == [400, 400, 202]
    assert {answer.headers["X-Content-Type-Options"] for answer in answers} == {"nosniff"}
    assert Operation.objects.count() == 1


def test_each_counts_against_the_rate_limit(together, settings, monkeypatch):
    settings.ONCELY_RATE_LIMIT = 2
    monkeypatch.setattr(throttle, "monotonic", lambda: 0)
    monkeypatch.setattr(throttle, "_paid_up_at", {})
    answers = together(*({"Idempotency-Key": key} for key in "abc"))
    assert sorted(answer.status_code for answer in answers) == [202, 202, 429]


def test_a_row_made_quickly_is_the_one_that_django_makes():
    quick, usual = unsaved(Operation, tag="t", tool_id=1), Operation(tag="t", tool_id=1)
    assert {**vars(quick), "_state": None} == {**vars(usual), "_state": None}
    assert quick._state.adding
    assert quick.knowledge is not unsaved(Operation).knowledge
    with pytest.raises(AssertionError, match="no field"):
        unsaved(Operation, tagg="t")


@pytest.mark.postgres
def test_a_look_that_travels_with_a_lock_sees_what_its_last_holder_committed(world):
    def look():
        with closing(connection), transaction.atomic():
            lock = "SELECT pg_advisory_xact_lock(7)", []
            return fetch_each(lock, ("SELECT name FROM contracts_tool WHERE name = %s", ["late"]))

    with ThreadPoolExecutor(1) as pool, transaction.atomic():
        fetch("SELECT pg_advisory_xact_lock(7)", [])
        looking = pool.submit(look)
        while not (looking.done() or fetch(WAITING, [])):
            time.sleep(0.005)
        Tool.objects.create(tenant=world.tenant, name="late")
    assert looking.result()[1] == [("late",)]


def test_headers_leave_with_their_body_and_never_wait_for_one():
    transport = Mock(**{"is_closing.return_value": False})

    async def write():
        pairing = _Pairing(transport)
        for piece in (b"head", b"body", b"continue"):
            pairing.write(piece)
        await asyncio.sleep(0)
        assert transport.write.call_args_list == [call(b"headbody"), call(b"continue")]
        pairing.write(b"last")
        pairing.close()

    asyncio.run(write())
    assert transport.method_calls[-2:] == [call.write(b"last"), call.close()]
