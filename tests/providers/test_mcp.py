import json
import sys
from pathlib import Path

import pytest

from connectors import calls
from connectors.mcp import pool
from foundation.errors import Refusal
from sandbox.proxy import FaultProxy
from tests.providers.calls import call_of, found, send, verdict
from tests.support.processes import Process, child_environment, free_port, listening

UPSTREAM = str(Path(__file__).with_name("upstream.py"))
OVER_HTTP = {"url": "${NOTES_URL}", "headers": {"Authorization": "Bearer ${NOTES_TOKEN}"}}
OVER_STDIO = {"command": [sys.executable, UPSTREAM], "env": {"LEDGER": "${NOTES_FILE}"}}


def note(connection, then="answer", **call):
    arguments = {"text": "{{ args.text }}", "tag": "{{ operation.id }}", "then": then}
    contract = {
        "name": "notes.add",
        "effect": "write",
        "arguments": {"properties": {"text": {"type": "string"}}},
        "mcp": connection,
        "call": {"tool": "add_note", "arguments": arguments, "object_id": "response.json.id"}
        | {"timeout": "60s", **call},
        "lookup": {
            "tool": "list_notes",
            "items": "response.json.notes",
            "match": "item.tag == operation.id",
            "more": False,
            "settle": "1s",
        },
    }
    return call_of(json.dumps(contract), text="Buy milk")


def is_tool_call(passage):
    return b'"tools/call"' in passage.body


@pytest.fixture(scope="module")
def http_server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("notes"), free_port()
    ledger = folder / "ledger"
    environment = child_environment(LEDGER=str(ledger))
    command = [sys.executable, UPSTREAM, port]
    with Process("notes", command, folder, ready=lambda: listening(port), env=environment):
        yield f"http://127.0.0.1:{port}", ledger


@pytest.fixture(autouse=True)
def _fresh_sessions():
    yield
    pool.close()


@pytest.fixture
def notes(http_server, monkeypatch):
    """The notes that exist."""
    ledger = http_server[1]
    ledger.write_text("")
    monkeypatch.setenv("NOTES_FILE", str(ledger))
    return lambda: ledger.read_text().splitlines()


@pytest.fixture
def proxy(http_server, monkeypatch):
    with FaultProxy(http_server[0]) as proxy:
        monkeypatch.setenv("NOTES_URL", f"{proxy.url}/mcp")
        monkeypatch.setenv("NOTES_TOKEN", "notes-test-token")
        yield proxy


def test_a_call_and_its_lookup_over_http(proxy, notes):
    call = note(OVER_HTTP)
    assert found(call) == []
    answer = send(call)
    assert (answer.outcome, answer.body["text"], answer.findable) == ("succeeded", "Buy milk", True)
    assert found(call) == [answer.object_id] == ["note-1"]
    assert all("Bearer notes-test-token" in passage.headers.values() for passage in proxy.passages)


@pytest.mark.parametrize(
    ("mishap", "status", "expected", "effects"),
    [
        ("drop_answer", 0, ("unknown", "connection_lost"), 1),
        ("error_after", 502, ("unknown", "server_error"), 1),
        ("error_after", 404, ("unknown", "server_error"), 1),
        ("error_before", 401, ("failed", "unauthorized"), 0),
        ("error_before", 429, ("retry", "rate_limited"), 0),
    ],
)
def test_a_spoiled_call_is_not_repeated(proxy, notes, mishap, status, expected, effects):
    proxy.add(mishap, when=is_tool_call, status=status or 503)
    assert (verdict(send(note(OVER_HTTP))), len(notes())) == (expected, effects)
    assert sum(map(is_tool_call, proxy.passages)) == 1


@pytest.mark.parametrize(
    ("mishap", "status", "expected"),
    [
        ("drop_answer", 503, ("retry", "unreachable")),
        ("error_before", 503, ("retry", "unreachable")),
        ("error_before", 401, ("failed", "unauthorized")),
    ],
)
def test_a_spoiled_handshake_wrote_nothing(proxy, notes, mishap, status, expected):
    proxy.add(mishap, times=5, status=status)
    assert verdict(send(note(OVER_HTTP))) == expected
    assert not any(map(is_tool_call, proxy.passages))


def test_a_slow_handshake_cannot_make_the_call_late(proxy, notes):
    proxy.add("delay_answer", seconds=0.3)
    assert (verdict(send(note(OVER_HTTP), within=0.2)), notes()) == (("retry", "not_sent"), [])


def test_a_tool_that_hangs_ends_at_the_deadline(proxy, notes):
    answer = send(note(OVER_HTTP, "hang", timeout="3s"))
    assert (verdict(answer), len(notes())) == (("unknown", "timeout"), 1)


def test_an_error_result_is_unknown_unless_the_contract_knows_better(proxy, notes):
    answer = send(note(OVER_HTTP, "fail"))
    assert (answer.outcome, len(notes())) == ("unknown", 1)
    assert "The index is down." in answer.detail

    rule = {"when": "response.is_error and 'validation' in response.text", "is": "failed"}
    answer = send(note(OVER_HTTP, arguments={}, outcomes=[rule]))
    assert (answer.outcome, len(notes())) == ("failed", 1)


def test_a_tool_that_the_server_lacks_is_never_called(proxy):
    assert verdict(send(note(OVER_HTTP, tool="add_notes"))) == ("failed", "rejected")
    assert not any(map(is_tool_call, proxy.passages))


def test_a_stdio_server_that_dies_after_the_effect_leaves_doubt_for_the_lookup(notes):
    call = note(OVER_STDIO, "die")
    assert verdict(send(call)) == ("unknown", "connection_lost")
    assert (found(call), len(notes())) == (["note-1"], 1)


def test_a_stdio_server_gets_only_the_variables_named_and_cannot_echo_a_secret(notes, monkeypatch):
    monkeypatch.setenv("NOTES_TOKEN", "notes-test-token")
    connection = OVER_STDIO | {"env": OVER_STDIO["env"] | {"API_TOKEN": "${NOTES_TOKEN}"}}
    seen = send(note(connection, tool="environment", arguments={})).body
    assert seen["API_TOKEN"] == "[redacted]"
    assert not [name for name in seen if name.startswith(("ONCELY", "NOTES"))]


@pytest.mark.parametrize(
    ("command", "named"),
    [(["no-such-mcp-server"], "no-such-mcp-server"), ([sys.executable, UPSTREAM], "LEDGER")],
)
def test_a_server_that_does_not_start_wrote_nothing_and_says_why(command, named):
    answer = send(note({"command": command}))
    assert verdict(answer) == ("retry", "unreachable")
    assert named in answer.detail


def test_a_command_is_pinned_without_showing_its_variables(monkeypatch):
    monkeypatch.setenv("NOTES_DATABASE", "postgres://notes:hunter2@db/one")
    call = note({"command": "notes-server ${NOTES_DATABASE}"})
    assert "hunter2" not in call.destination
    monkeypatch.setenv("NOTES_DATABASE", "postgres://notes:hunter2@db/two")
    assert calls.destination(call.contract) != call.destination


@pytest.mark.parametrize(
    ("connection", "complaint"),
    [
        ({}, "either `command` or `url`"),
        ({"command": "a", "url": "http://127.0.0.1"}, "either `command` or `url`"),
        ({"command": "a", "env": {"API_TOKEN": "written-out"}}, "holds a credential"),
        ({"command": ["a", "{{ args.text }}"]}, "arguments never choose the connection"),
    ],
)
def test_a_bad_connection_is_refused(connection, complaint):
    with pytest.raises(Refusal, match=complaint):
        note(connection)
