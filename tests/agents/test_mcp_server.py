"""The official MCP client against a running Oncely, directly and through the stdio bridge."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager

import git
import httpx
import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from sandbox.proxy import FaultProxy
from tests.support.processes import child_environment, eventually

REFUND = "payments.refund"


@asynccontextmanager
async def connected(url, key, mode="auto", wait=60):
    headers = {"Authorization": f"Bearer {key}", "Prefer": f"wait={wait}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=90, verify=False) as http,
        mcp.Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


@pytest.fixture
def ask(site):
    def ask(method, *arguments, url=site.stack.url, key=site.stack.agent.key, via=None, **options):
        async def run():
            async with connected(url, key, **via or {}) as client:
                return await getattr(client, method)(*arguments, **options)

        return asyncio.run(run())

    return ask


@pytest.fixture
def call(ask):
    def call(tool, arguments, **options):
        result = ask("call_tool", tool, arguments, **options)
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content | {"is_error": result.is_error}

    return call


def refund(charge, amount=900, **more):
    return {"charge": charge, "amount": amount, "idempotency_key": charge, **more}


def is_tool_call(passage):
    return b'"tools/call"' in passage.body


def post(site, params, key=None, **headers):
    """A call as it is on the wire, for what the official client will not send."""
    return httpx.post(
        f"{site.stack.url}/mcp",
        json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params},
        headers={"Authorization": f"Bearer {key or site.stack.agent.key}", **headers},
        timeout=90,
        verify=False,
    )


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_broken_stream_and_the_same_call_make_one_commit(site, call, mode, charge, tmp_path):
    repository = git.Repo.init(tmp_path)

    def stage(name):
        (tmp_path / name).write_text(name)
        repository.index.add([name])

    arguments = {"repo": str(tmp_path), "message": "Add a file", "idempotency_key": charge}
    stage("first")
    with FaultProxy(site.stack.url) as proxy, pytest.raises(ExceptionGroup):
        proxy.add("drop_answer", when=is_tool_call)
        call("git.commit", arguments, url=proxy.url, via={"mode": mode})
    stage("second")  # A second call to the Git server would have something to commit.

    again = call("git.commit", arguments, via={"mode": mode})

    assert (again["state"], again["replayed"]) == ("succeeded", True), again["detail"]
    (commit,) = repository.iter_commits()
    assert commit.hexsha in json.dumps(again["result"])


def test_a_client_that_hangs_up_mid_call_cancels_nothing(site, call, charge):
    site.provider.faults.add("hang", on=charge, seconds=1)

    async def hang_up():
        async with connected(site.stack.url, site.stack.agent.key) as client:
            calling = asyncio.create_task(client.call_tool(REFUND, refund(charge)))
            await asyncio.to_thread(eventually, lambda: site.refunds(charge), "the refund")
            calling.cancel()

    asyncio.run(hang_up())
    again = call(REFUND, refund(charge))

    assert (again["state"], again["replayed"]) == ("succeeded", True)
    assert len(site.provider.sends(charge)) == 1


def test_tools_have_a_key_and_honest_annotations(ask):
    tools = {tool.name: tool for tool in ask("list_tools").tools}

    def seen(name):
        hints, schema = tools[name].annotations, tools[name].input_schema
        return hints.read_only_hint, hints.destructive_hint, schema["required"]

    assert seen("payments_refund") == (False, True, ["charge", "amount", "idempotency_key"])
    assert seen("git_commit") == (False, True, ["idempotency_key"])
    assert seen("payments_list_refunds") == (True, False, ["charge"])
    assert seen("oncely_status") == (True, False, ["operation_id"])
    assert tools["git_commit"].meta["oncely/guarantee"] == "unverifiable"


def test_an_agent_sees_and_calls_only_its_own_tools(site, ask, call, charge):
    key = site.stack.add_agent(f"reader-{charge}", "--tools", "*.list_*").key
    theirs = call(REFUND, refund(charge))["operation_id"]

    listed = [tool.name for tool in ask("list_tools", key=key).tools]

    assert listed == ["payments_list_refunds", "oncely_status"]
    assert call(REFUND, refund(charge), key=key)["refused"] == "forbidden"
    assert call("oncely_status", {"operation_id": theirs}, key=key)["refused"] == "not_found"


def test_only_an_agents_key_gets_in(site, charge):
    params = {"name": REFUND, "arguments": refund(charge)}

    stranger, person = post(site, params, "wrong"), post(site, params, site.approver.key)
    web_page = post(site, params, Origin="https://shop.example")

    assert (stranger.status_code, stranger.json()["code"]) == (401, "unauthenticated")
    assert (person.status_code, web_page.status_code) == (403, 403)
    assert site.provider.sends(charge) == []


def test_a_held_call_is_no_error_and_its_status_can_be_asked(site, call, charge):
    held = call(REFUND, refund(charge, 20000))
    assert (held["state"], held["is_error"]) == ("awaiting_approval", False)
    assert "do not send it again or try another way" in held["guidance"]

    twin = call(REFUND, refund(charge, 20000, idempotency_key=f"{charge}-2"))
    assert (twin["refused"], twin["is_error"]) == ("duplicate_intent", False)
    assert twin["earlier"]["operation_id"] == held["operation_id"]

    site.decide(held["operation_id"])
    done = call("oncely_status", {"operation_id": held["operation_id"]})
    assert (done["state"], done["result"]["amount"]) == ("succeeded", 20000)
    assert len(site.refunds(charge)) == 1


def test_doubt_is_no_error_and_a_proven_failure_is_one(site, call, charge):
    site.provider.faults.add("drop_after", on=charge)
    doubtful = call("payments.refund_unverifiable", refund(charge))
    site.provider.faults.add("rejected", on=f"{charge}-2")
    failed = call("payments.refund_unverifiable", refund(f"{charge}-2"))

    assert (doubtful["effect"], doubtful["is_error"]) == ("unknown", False)
    assert "do not send it again or try another way" in doubtful["guidance"]
    assert (failed["state"], failed["is_error"]) == ("failed_without_effect", True)


def test_arguments_as_models_write_them_give_the_same_operation(site, call, charge):
    clean = call(REFUND, refund(charge))
    with_null = call(REFUND, refund(charge, note=None))
    as_text = post(site, {"name": REFUND, "arguments": json.dumps(refund(charge))}).json()
    by_rest = site.stack.agent.submit(REFUND, {"charge": charge, "amount": 900}, key=charge)

    assert clean["operation_id"] == with_null["operation_id"] == by_rest.json()["id"]
    assert as_text["result"]["structuredContent"]["operation_id"] == clean["operation_id"]
    assert len(site.provider.sends(charge)) == 1


@pytest.mark.parametrize(
    ("tool", "changes", "code", "named"),
    [
        (REFUND, {"idempotency_key": None}, "idempotency_key_required", "`idempotency_key`"),
        (REFUND, {"idempotency_key": ["a"]}, "invalid_idempotency_key", "`idempotency_key`"),
        (REFUND, {"amount": "all"}, "invalid_arguments", "`amount`"),
        (REFUND, {"on_behalf_of": "approver-1"}, "invalid_arguments", "`on_behalf_of`"),
        ("payments.refnd", {}, "unknown_tool", REFUND),
        ("oncely_status", {}, "invalid_arguments", "`operation_id`"),
        ("oncely_status", {"operation_id": 7}, "not_found", "no such operation"),
    ],
)
def test_a_refusal_names_its_cause(site, call, charge, tool, changes, code, named):
    refusal = call(tool, refund(charge) | changes)

    assert (refusal["refused"], refusal["is_error"]) == (code, True)
    assert named in refusal["detail"]
    assert site.provider.sends(charge) == []


def test_a_read_without_a_key_is_fresh(call, charge):
    before = call("payments.list_refunds", {"charge": charge})
    call(REFUND, refund(charge))
    after = call("payments.list_refunds", {"charge": charge, "idempotency_key": None})

    assert [len(answer["result"]["data"]) for answer in (before, after)] == [0, 1]


def test_a_contract_keeps_its_own_idempotency_key_argument(site, call, charge):
    arguments = refund(charge, idempotency_key="theirs", oncely_idempotency_key=charge)

    done = call("payments.refund_verified", arguments)

    stored = site.stack.agent.operation(done["operation_id"])["arguments"]
    assert stored == {"charge": charge, "amount": 900, "idempotency_key": "theirs"}


def test_the_bridge_renames_forwards_and_outlasts_a_lost_answer(site, charge):
    origin = {"oncely/run_id": "ticket-81", "oncely/on_behalf_of": "customer-7"}

    async def run(url):
        bridge = mcp.StdioServerParameters(
            command=sys.executable,
            args=["-m", "oncely_client.bridge", "--plain-names", "--url", url],
            env=child_environment(**site.agent_environment),
        )
        async with mcp.Client(bridge) as client:
            names = {tool.name for tool in (await client.list_tools()).tools}
            tool = "payments_refund_unverifiable"
            return names, [await client.call_tool(tool, refund(charge), meta=origin) for _ in "12"]

    with FaultProxy(site.stack.url) as proxy:
        proxy.add("drop_answer", when=is_tool_call)
        names, (lost, again) = asyncio.run(run(proxy.url))

    assert {"payments_refund", "oncely_status"} <= names
    assert "Do not use a new key" in lost.content[0].text
    operation = site.stack.agent.wait_for(again.structured_content["operation_id"], "succeeded")
    assert (operation["run_id"], operation["on_behalf_of"]) == ("ticket-81", "customer-7")
    assert len(site.refunds(charge)) == 1
