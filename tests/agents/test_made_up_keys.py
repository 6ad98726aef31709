"""Keys, call ids and names as models and frameworks really use them."""

import asyncio
import json

import pytest

from oncely_client import Unconfirmed, step_key
from oncely_client.toolkit import Toolkit
from sandbox.proxy import FaultProxy
from tests.agents.chats import CHATS, LangChain, OpenAiAgents
from tests.agents.test_mcp_server import connected
from tests.support.tools import sandbox_contract

INVENTED = "123e4567-e89b-12d3-a456-426614174000"
WRITE, HELD = "payments_refund_unverifiable", "payments_refund"
ODD = {
    "oneOf": [
        {"properties": {"f[x]": {"type": "string", "pattern": r"^\p{L}"}}, "required": ["f[x]"]},
        {"properties": {"pair": {"items": [{"type": "integer"}]}}, "required": ["pair"]},
    ]
}


@pytest.fixture(params=CHATS, ids=lambda kind: kind.__name__)
def kind(request):
    return request.param


@pytest.fixture
def chat(site, charge):
    def chat(kind, thread="thread-1", connection=None, **options):
        usual = {"url": site.stack.url, "api_key": site.stack.agent.key}
        return kind(usual | (connection or {}), charge, thread, **options)

    return chat


@pytest.fixture
def refund(charge):
    def refund(amount, call_id="call_0", tool=WRITE):
        return tool, {"charge": charge, "amount": amount}, call_id

    return refund


@pytest.fixture
def amounts(site, charge):
    return lambda: [effect.fields["amount"] for effect in site.refunds(charge)]


@pytest.fixture
def over_mcp(site):
    def over_mcp(tool, arguments, key, agent=site.stack.agent):
        async def run():
            async with connected(site.stack.url, agent.key) as client:
                return await client.call_tool(tool, arguments | {"idempotency_key": key})

        return asyncio.run(run()).structured_content

    return over_mcp


@pytest.fixture(scope="module")
def odd(site):
    name = "odd.refund"
    site.stack.apply(sandbox_contract("payments.refund_unverifiable", name=name, arguments=ODD))
    return name


def test_an_agent_is_never_told_of_anothers_success(site, over_mcp, refund, amounts):
    first = over_mcp(*refund(1, INVENTED))
    second = over_mcp(*refund(1, INVENTED), agent=site.stack.add_agent("second"))

    assert first["operation_id"] != second["operation_id"]
    assert (second["replayed"], amounts()) == (False, [1, 1])


def test_call_ids_that_start_afresh_each_turn(chat, kind, refund, amounts):
    talk = chat(kind)

    told = [talk.say("Go on.", refund(amount))[0] for amount in (1, 2, 1)]

    assert [reply.get("state") for reply in told] == ["succeeded"] * 3
    assert amounts() == [1, 2, 1]


def test_threads_that_share_a_run_id(chat, kind, refund, amounts):
    for thread, amount in [("a", 1), ("b", 1), ("c", 2)]:
        chat(kind, thread).say("Go.", refund(amount))

    assert amounts() == [1, 1, 2]


def check_a_a_b_a(told, amounts):
    assert [reply.get("state") for reply in told] == ["succeeded", None, "succeeded", "succeeded"]
    assert "not run" in told[1]["detail"]
    assert told[1]["earlier"]["operation_id"] == told[0]["operation_id"]
    assert amounts() == [1, 2, 1]


def test_a_a_b_a_in_a_framework(chat, kind, refund, amounts):
    calls = [refund(amount, f"call_{n}") for n, amount in enumerate([1, 1, 2, 1])]

    check_a_a_b_a(chat(kind).say("Go.", *calls), amounts)


def test_a_a_b_a_over_mcp(over_mcp, refund, amounts, charge):
    calls = [refund(amount, f"{charge}-{n}") for n, amount in enumerate([1, 1, 2, 1])]

    check_a_a_b_a([over_mcp(*call) for call in calls], amounts)


def test_a_a_b_a_with_no_framework(oncely, refund, amounts, charge):
    toolkit = Toolkit(oncely.server, 60, None)
    [tool] = [tool for tool in oncely.run(toolkit.offer()) if tool.name == WRITE]
    plans = [toolkit.call(tool, refund(a)[1], charge, f"c{n}") for n, a in enumerate([1, 1, 2, 1])]

    check_a_a_b_a([oncely.run(plan).content for plan in plans], amounts)


def test_retry_middleware_cannot_call_an_unknown_fate_a_failure(site, chat, refund, amounts):
    from langchain.agents.middleware import ToolRetryMiddleware

    with FaultProxy(site.stack.url) as proxy:
        proxy.add("drop_answer", when=lambda passage: b"amount" in passage.body)
        talk = chat(LangChain, connection={"url": proxy.url, "retries": 0})
        talk.middleware = [ToolRetryMiddleware(max_retries=0)]
        with pytest.raises(Unconfirmed):
            talk.say("Go.", refund(1))

        [told] = talk._run(None, ())

    assert (told["state"], amounts()) == ("succeeded", [1])


def paused(site, talk, refund, charge):
    talk.say("First.", refund(1))
    assert talk.say("Go.", refund(20000, tool=HELD)) == []
    [held] = site.stack.agent.listed("/operations", run_id=charge, state="awaiting_approval")
    return held["id"]


def test_rejecting_in_the_framework_cancels(site, chat, kind, refund, charge, amounts):
    held = paused(site, talk := chat(kind, pause_for_approval=True), refund, charge)

    assert len(talk.reject()) == 1

    assert site.stack.agent.operation(held)["state"] == "cancelled_before_dispatch"
    assert amounts() == [1]


def test_a_rejection_that_comes_too_late_hides_no_effect(site, chat, kind, refund, charge):
    held = paused(site, talk := chat(kind, pause_for_approval=True), refund, charge)
    site.decide(held)
    site.stack.agent.wait_for(held, "succeeded")

    [told] = talk.reject()

    assert (told["operation_id"], told["state"]) == (held, "succeeded")


def test_the_ways_to_say_no_in_langgraph(site, chat, refund, charge):
    held = paused(site, talk := chat(LangChain, pause_for_approval=True), refund, charge)

    assert talk.reject({"decisions": [{"type": "approve"}]}) == []
    [told] = talk.reject({"decisions": [{"type": "reject", "message": "Too much."}]})

    assert (told["operation_id"], told["state"]) == (held, "cancelled_before_dispatch")


def test_rejecting_leaves_another_threads_call_alone(site, chat, refund, charge):
    talks = [chat(OpenAiAgents, thread, pause_for_approval=True) for thread in "ab"]
    for talk, amount in zip(talks, (20000, 30000), strict=True):
        talk.say("Go.", refund(amount, tool=HELD))

    talks[0].reject()

    [held] = site.stack.agent.listed("/operations", run_id=charge, state="awaiting_approval")
    assert held["arguments"]["amount"] == 30000


def test_a_call_stored_under_the_earlier_key_replays(oncely, chat, kind, refund, charge, amounts):
    tool, key = "payments.refund_unverifiable", step_key(charge, "call_0")
    stored = oncely.submit(tool, refund(1)[1], key=key, run_id=charge, wait=60)

    [told] = chat(kind).say("Go.", refund(1))

    assert (told["operation_id"], amounts()) == (stored.id, [1])


def test_odd_names_and_schemas_in_a_framework(site, odd, chat, kind, charge):
    call = ("odd_refund", {"charge": charge, "amount": 1, "f_x_": "é"}, "call_0")

    [told] = chat(kind).say("Go.", call)

    assert site.stack.agent.operation(told["operation_id"])["arguments"]["f[x]"] == "é"


def test_odd_names_and_schemas_over_mcp(site, oncely, odd, over_mcp, charge):
    async def listed():
        async with connected(site.stack.url, site.stack.agent.key) as client:
            return {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}

    offered = {it.name: it.schema for it in oncely.run(Toolkit(oncely.server, 0, None).offer())}
    for schemas in (asyncio.run(listed()), offered):
        assert "." not in "".join(schemas)
        assert "oneOf" not in schemas["odd_refund"]
        assert {"f_x_", "pair"} <= schemas["odd_refund"]["properties"].keys()
        assert '"pattern"' not in json.dumps(schemas["odd_refund"]["properties"])

    new = over_mcp("odd_refund", {"charge": charge, "amount": 1, "f_x_": "é"}, charge)
    old = over_mcp(odd, {"charge": charge, "amount": 1, "f[x]": "é"}, charge)
    both = over_mcp(odd, {"charge": charge, "amount": 1, "f_x_": "é", "pair": [1]}, f"{charge}2")

    assert (old["operation_id"], old["state"]) == (new["operation_id"], "succeeded")
    assert both["refused"] == "invalid_arguments"
