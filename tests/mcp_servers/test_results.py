"""What a client gets at /mcp/NAME."""

import json

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from config.asgi import application
from contracts.models import Tool
from foundation.numbers import exact
from operations.models import Attempt, Gate, Incident, Operation
from recovery.models import Case
from tests.mcp_servers.conftest import TOOLS, says

LONG = exact("0.12345678901234567890123")
EVERY_KIND = {
    "content": [
        {"type": "text", "text": "Zoë \0 1.00000000000000000001", "annotations": {"priority": 1}},
        {"type": "image", "data": "aW1hZ2U=", "mimeType": "image/png", "_meta": {"a/b": None}},
        {"type": "audio", "data": "c291bmQ=", "mimeType": "audio/wav"},
        {"type": "resource", "resource": {"uri": "notes://1", "blob": "AA=="}},
        {"type": "resource_link", "uri": "HTTP://Example.com", "name": "one"},
    ],
    # A write's answer may well describe something that has failed.
    "structuredContent": {"z": LONG, "a": 2**70 + 1, "status": "failed", "none": None},
    "_meta": {"example.com/cost": LONG},
    "unheard": "of",
}
FAILURE = {"content": [{"type": "text", "text": "No such note."}], "isError": True}
PADDED = says(result={"content": [{"type": "text", "text": "PADDING"}]})


def words(result):
    return result["content"][-1]["text"]


def approve(world, decision="approve", **more):
    op = Operation.objects.get(state="awaiting_approval")
    approval = world.api().get(f"/api/v1/operations/{op.id}").json()["approval"]
    approver = world.api(world.add_person(f"to-{decision}", "approver"))
    body = {"digest": approval["digest"], "comment": "Checked.", **more}
    decided = approver.post(f"/api/v1/approvals/{approval['id']}/{decision}", body, format="json")
    assert decided.status_code == 200
    world.work()


def test_tools_and_instructions_are_the_servers_own(notes):
    notes.add()
    assert notes.ask("tools/list", {}) == {"tools": TOOLS}
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    assert notes.ask("initialize", hello)["instructions"] == "Take notes."


def test_an_agent_sees_only_what_it_may_call(notes, world):
    notes.add("--trust-annotations")
    reader, stranger = world.add_agent("reader", "notes.look"), world.add_agent("other", "pay.*")
    assert notes.ask("tools/list", {}, agent=reader) == {"tools": TOOLS[:1]}
    assert notes.ask("tools/call", {"name": "add"}, agent=reader)["isError"]
    assert notes.post("tools/list", {}, agent=stranger).status_code == 404
    for path in ("/mcp/note", "/mcp/notes/look", "/mcp/%00"):
        assert notes.post("tools/list", {}, path=path).status_code == 404
    assert notes.ledger == []


@pytest.mark.usefixtures("over_each_transport")
def test_arguments_and_results_pass_unchanged(notes):
    arguments = {"says": says(result=EVERY_KIND), "n": LONG, "idempotency_key": "the server's"}
    for tool in ("look", "add"):
        assert repr(notes.call(tool, **arguments)) == repr(EVERY_KIND)
    assert [call["arguments"] for call in notes.ledger] == [arguments] * 2


@pytest.mark.usefixtures("over_each_transport")
def test_a_large_result_is_whole_and_one_past_the_limit_spoils_only_its_call(notes):
    assert words(notes.call("look", says=PADDED, padding=1_500_000)) == "x" * 1_500_000
    refused = notes.call("look", says=PADDED, padding=17 * 2**20)
    assert refused["isError"]
    assert "larger than the 16 MiB" in words(refused)
    assert notes.call("look")["structuredContent"]["calls"] == 3


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_python_sdk_in_either_era_reaches_a_server_with_no_handshake(notes, world, mode):
    (notes.folder / "has-no-handshake").touch()
    notes.add("--trust-annotations")
    stamp = {mcp.types.SERVER_INFO_META_KEY: {"name": "upstream", "version": "1"}}
    answer = {"resultType": "complete", "content": [], "structuredContent": [1], "_meta": stamp}
    headers = {"Authorization": f"Bearer {world.key_of(world.agent)}"}

    async def converse():
        http = httpx2.AsyncClient(transport=httpx2.ASGITransport(application), headers=headers)
        streams = streamable_http_client("http://localhost/mcp/notes", http_client=http)
        async with http, mcp.Client(streams, mode=mode) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            result = await client.call_tool("look", {"says": says(result=answer)})
            return names, result, await client.call_tool("erase", {})

    names, result, held = notes.working_through(converse())
    assert names == ["look", "add", "erase"]
    # Only the later era has structured content that is not an object.
    assert (result.is_error, result.structured_content) == (False, [1] if mode == "auto" else None)
    assert held.meta["oncely/operation"]["state"] == "awaiting_approval"


def test_a_result_too_deep_to_store_is_not_passed_on_in_part(notes):
    notes.add("--trust-annotations")
    deep = '"result":{"content":[],"structuredContent":{"a":' + "[" * 80 + "]" * 80 + "}}"
    result = notes.call("add", says=deep)
    assert "structuredContent" not in result
    assert "is done, but its result is not available" in words(result)


def test_a_failing_read_is_the_answer_and_troubles_nobody(notes):
    notes.add("--trust-annotations")
    error = {"code": -32602, "message": "No such note.", "data": {"n": LONG}}
    for _ in range(6):
        assert notes.call("look", says=says(result=FAILURE)) == FAILURE
        assert notes.call("look", says=says(error=error)) == {"error": error}
    assert len(notes.ledger) == Attempt.objects.count() == 12
    assert set(Operation.objects.values_list("state", flat=True)) == {"failed_without_effect"}
    assert not (Case.objects.exists() or Incident.objects.exists())
    assert not Gate.objects.filter(failures__gt=0).exists()


@pytest.mark.parametrize(
    "answer", [{"result": FAILURE}, {"error": {"code": -32603, "message": "No such note."}}]
)
def test_a_failing_write_is_told_in_the_servers_words_and_stays_in_doubt(notes, answer):
    notes.add("--trust-annotations")
    first, again = (notes.call("add", says=says(**answer)) for _ in "12")
    assert first["isError"]
    assert "No such note." in first["content"][0]["text"]
    assert "may or may not have changed something" in words(first)
    assert (
        first["_meta"]["oncely/operation"]["effect"] == Operation.objects.get().effect == "unknown"
    )
    assert "was not run" in words(again)
    assert len(notes.ledger) == Case.objects.count() == 1


@pytest.mark.parametrize("options", [[], ["--trust-annotations"]])
def test_a_held_call_says_how_to_get_its_result_and_runs_once(notes, world, options):
    notes.add(*options)
    for _ in "12":
        held = notes.call("erase", text="a")
        # Anything else would have to fit the tool's `outputSchema`.
        assert (held["isError"], "structuredContent" in held) == (True, False)
        assert "has not failed" in words(held)
        assert "call this tool again with the same arguments" in words(held)
    assert notes.ledger == []
    approve(world)
    result = notes.call("erase", text="a")
    assert (len(result["content"]), result["structuredContent"]["calls"]) == (1, 1)
    repeat = notes.call("erase", text="a")
    assert repeat["structuredContent"] == result["structuredContent"]
    assert "was not run" in words(repeat)
    assert len(notes.ledger) == 1


def test_an_idempotent_write_may_be_tried_again_once_the_model_has_its_error(notes, world):
    notes.add("--trust-annotations")
    notes.call("erase", says=says(result=FAILURE))
    approve(world)
    world.settle()
    assert notes.call("erase", says=says(result=FAILURE))["content"][0] == FAILURE["content"][0]
    assert "waits for a person's approval" in words(notes.call("erase", says=says(result=FAILURE)))
    assert (Operation.objects.count(), len(notes.ledger)) == (2, 1)


def test_a_retired_tool_still_gives_the_result_of_an_earlier_call(notes, world):
    notes.add()
    notes.call("erase")
    approve(world)
    notes.run("remove", "notes")
    assert notes.call("erase")["structuredContent"]["calls"] == 1


def test_a_model_is_told_what_a_person_changed(notes, world):
    notes.add()
    document = Tool.objects.get(name="notes.erase").current.document
    world.apply(json.dumps(document | {"approval": {"editable": ["text"]}}))
    notes.call("erase", text="everything")
    approve(world, "amend", arguments={"text": "one note"})
    approve(world)
    assert '"changed_to": {"text": "one note"}' in words(notes.call("erase", text="everything"))
    assert [call["arguments"] for call in notes.ledger] == [{"text": "one note"}]


def test_a_rejected_call_is_told_so(notes, world):
    notes.add()
    notes.call("erase")
    approve(world, "reject")
    assert "stopped and never sent" in words(notes.call("erase"))
    assert notes.ledger == []


def test_bad_arguments_and_unknown_tools_run_nothing(notes):
    notes.add("--trust-annotations")
    assert "`text` must be of type string" in words(notes.call("add", text=[]))
    assert "did you mean" in words(notes.call("erased"))
    assert not Operation.objects.exists()


def test_at_the_common_address_an_image_is_still_an_image(notes):
    notes.add("--trust-annotations")
    call = {"name": "notes.look", "arguments": {"says": says(result=EVERY_KIND)}}
    result = notes.ask("tools/call", call, path="/mcp")
    assert result["structuredContent"]["result"] == EVERY_KIND["structuredContent"]
    assert result["content"][2]["data"] == EVERY_KIND["content"][1]["data"]
