"""Submissions that share a turn in the web process are each checked as if they had come alone."""

import asyncio

import httpx
import pytest

from api import throttle
from config.asgi import application
from foundation.rows import unsaved
from operations.models import Operation
from tests.support.tools import REFUND

CALL = {"tool": "payments.refund", "arguments": REFUND}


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
