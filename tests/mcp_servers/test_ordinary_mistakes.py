"""Servers and models as they are, rather than as the protocol has them."""

import pytest

from operations.models import Attempt, Gate, Operation
from tests.mcp_servers.conftest import TOOLS, says

LOOK = TOOLS[0]


def test_a_result_without_content_is_a_result(notes):
    notes.add("--trust-annotations")
    for result in ({}, {"content": None}, {"structuredContent": {"id": 7}}):
        for tool in ("look", "add"):
            assert notes.call(tool, says=says(result=result)) == result | {"content": []}
    assert set(Operation.objects.values_list("state", flat=True)) == {"succeeded"}


@pytest.mark.parametrize("result", [{"content": "Done."}, {"error": "No such note."}])
def test_an_answer_that_is_no_result_fails_a_read_at_once_and_leaves_a_write_open(notes, result):
    notes.add("--trust-annotations")
    assert "is not a tool's result" in str(notes.call("look", says=says(result=result)))
    assert (Attempt.objects.count(), Gate.objects.filter(failures__gt=0).count()) == (1, 0)
    told = notes.call("add", says=says(result=result))
    assert told["_meta"]["oncely/operation"]["effect"] == "unknown"


@pytest.mark.usefixtures("over_each_transport")
def test_half_a_character_spoils_no_result(notes):
    said = r'"result":{"content":[{"type":"text","text":"\ud83d\ude00 \\ud83d \uD83D"}]}'
    assert notes.call("add", says=said)["content"][0]["text"] == "😀 \\ud83d \ufffd"


def test_one_sloppy_definition_spoils_neither_its_tool_nor_any_list(notes):
    either = {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}
    sloppy = [
        {"name": "none"},
        {"name": "empty", "inputSchema": {}},
        {"name": "either", "inputSchema": either},
        {"name": "php", "inputSchema": {"type": "object", "properties": []}},
        LOOK | {"description": "Cut inside an emoji \ud83d"},
    ]
    notes.lists(sloppy)
    notes.add("--allow", "*")
    for path in ("/mcp/notes", "/mcp"):
        listed = notes.ask("tools/list", {}, path=path)["tools"]
        assert [tool["inputSchema"]["type"] for tool in listed[:5]] == ["object"] * 5
    for tool in sloppy:
        assert "isError" not in notes.call(tool["name"], a=1), tool["name"]


def test_another_order_of_choices_is_no_change_of_a_tool(notes):
    def lists(*names):
        fields = {"a": {"enum": names}, "b": {"enum": names}}
        schema = {"type": "object", "properties": fields, "required": names}
        notes.lists([LOOK | {"inputSchema": schema}])

    lists("a", "b")
    notes.add("--trust-annotations")
    lists("b", "a")
    assert "isError" not in notes.call("look", a="a", b="b")
    lists("b")
    assert "has changed the inputSchema" in str(notes.call("look", a="b", b="b"))


def test_of_two_like_writes_at_once_one_is_told_that_it_was_not_run(notes, world, monkeypatch):
    notes.add("--trust-annotations")
    with monkeypatch.context() as stopped:
        stopped.setattr(world, "work", lambda: None)
        notes.ask("tools/call", {"name": "add", "arguments": {}}, wait=0)
    assert "was not run" in notes.call("add")["content"][-1]["text"]
    assert len(notes.ledger) == 1


@pytest.mark.parametrize("tool", ["add", "erase"])
def test_a_write_that_is_meant_to_be_repeated_runs_each_time(notes, tool):
    notes.add("--trust-annotations", "--allow", "*")
    assert [notes.call(tool)["structuredContent"]["calls"] for _ in "12"] == [1, 1]
    notes.add("--trust-annotations", "--allow", "*", "--repeatable", tool)
    assert [notes.call(tool)["structuredContent"]["calls"] for _ in "12"] == [2, 3]
