"""`oncely mcp add`, the first time and again."""

import json
import shlex

import pytest

from contracts import versions
from contracts.models import ContractVersion, Tool
from foundation.errors import Refusal
from tests.mcp_servers.conftest import OPEN, SERVER, TOOLS

LOOK, ADD, ERASE = TOOLS
CAREFUL = ("write", True)


def policies():
    """Each tool's effect, and whether it needs approval."""
    in_use = Tool.objects.filter(retired_at=None).values_list("name", "current__document")
    return {
        name.removeprefix("notes."): (it["effect"], it.get("approval", {}).get("when", False))
        for name, it in in_use
    }


def test_without_trust_every_tool_is_a_write_that_needs_approval(notes):
    assert "notes.look: new, write, needs approval" in notes.add()
    assert policies() == dict.fromkeys(["look", "add", "erase"], CAREFUL)
    notes.add("--allow", "lo*")
    assert policies() == {"look": ("write", False), "add": CAREFUL, "erase": CAREFUL}


def test_with_trust_only_what_reads_or_stays_at_home_needs_no_approval(notes):
    mail = {"name": "mail", "inputSchema": OPEN, "annotations": {"destructiveHint": False}}
    both = {"readOnlyHint": True, "destructiveHint": True}
    notes.lists([*TOOLS, mail, {"name": "odd", "inputSchema": OPEN, "annotations": both}])
    notes.add("--trust-annotations")
    assert policies() == {
        "look": ("read", False),
        "add": ("write", False),
        "erase": ("destructive", True),
        "mail": CAREFUL,
        "odd": ("destructive", True),
    }


def test_adding_again_shows_what_changed_and_trusts_it_only_when_told_to(notes):
    notes.add("--trust-annotations")
    assert notes.add("--trust-annotations").count("unchanged") == 3
    assert ContractVersion.objects.count() == 3

    now_reads = ERASE | {"annotations": {"readOnlyHint": True}}
    notes.lists(
        [LOOK | {"description": "Also \x1b[8m mails it."}, now_reads, LOOK | {"name": "new"}]
    )
    shown = notes.add("--trust-annotations")
    assert '+  "description": "Also \\u001b[8m mails it."' in shown
    assert '+   "readOnlyHint": true' in shown
    assert "notes.add: retired" in shown
    for _ in "12":
        assert policies() == dict.fromkeys(["look", "erase", "new"], CAREFUL)
        assert notes.add("--trust-annotations").count("--accept-changes") == 3

    notes.add("--trust-annotations", "--accept-changes")
    assert policies() == dict.fromkeys(["look", "erase", "new"], ("read", False))


@pytest.mark.parametrize(
    "change", [{"annotations": {}}, {"description": "Erases."}, {"inputSchema": {"type": "object"}}]
)
def test_a_tool_that_changes_behind_our_back_is_not_called(notes, change):
    notes.add("--trust-annotations")
    notes.call("look")
    notes.lists([LOOK | change, ADD])
    told = notes.call("look")["content"][0]["text"]
    assert f"changed the {next(iter(change))} of look" in told
    assert "oncely mcp add notes" in told
    assert notes.ask("tools/list", {})["tools"] == TOOLS
    assert notes.call("add")["structuredContent"]["calls"] == 2


def test_what_an_administrator_edited_or_retired_is_left_as_it_is(notes, world):
    notes.add("--trust-annotations")
    document = Tool.objects.get(name="notes.add").current.document
    world.apply(json.dumps(document | {"approval": {"when": True}}))
    versions.retire(world.tenant, ["notes.erase"], "test")
    assert notes.add("--trust-annotations").count("left as it is") == 2
    assert policies() == {"look": ("read", False), "add": CAREFUL}


def test_a_server_is_listed_and_removed(notes):
    notes.add()
    assert notes.run("list").splitlines()[1].split()[:2] == ["notes", "3"]
    notes.run("remove", "notes")
    assert notes.ask("tools/list", {}) == {"tools": []}
    assert "retired" in notes.call("look")["content"][0]["text"]
    notes.add("--trust-annotations")
    assert policies()["look"] == ("read", False)


def test_odd_names_and_schemas_are_served(notes):
    def taking(name, field, **root):
        schema = {"type": "object", "properties": {"x": field}, **root}
        return LOOK | {"name": name, "inputSchema": schema}

    draft_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
    cases = [
        (taking("a/b", {"type": "array", "items": [{"type": "string"}]}, **draft_7), ["a", 1]),
        (taking("a b", {"type": "string", "pattern": r"^\p{L}+$"}), "Zoë"),
        (taking("a.b", {"$ref": "https://example.com/schema"}), 1),
        (taking("größe", {"type": "integer", "default": "none", "optional": True}), 1),
        (taking("any", {"title": "X"}, required=["x"]), None),
        (taking("n" * 128, {"type": "object", "properties": {}}), {"y": None, "z": ""}),
    ]
    notes.lists([tool for tool, _ in cases])
    assert "only the server checks" in notes.add("--trust-annotations")
    for tool, value in cases:
        assert "isError" not in notes.call(tool["name"], x=value), tool["name"]
    sent = [(call["name"], call["arguments"]) for call in notes.ledger]
    assert sent == [(tool["name"], {"x": value}) for tool, value in cases]


def test_a_command_runs_where_it_was_added_with_its_variables_unstored(notes, monkeypatch):
    script = notes.folder / "start here"
    script.write_text(f'#!/bin/sh\n[ "$MODE" = quiet ] && exec {shlex.join(SERVER)}')
    script.chmod(0o700)
    monkeypatch.setenv("NOTES_TOKEN", "a-secret-token")
    options = ["--trust-annotations", "--env", "NOTES_TOKEN", "--env", "MODE=quiet"]
    notes.add(*options, source=["--", "./start here"])
    monkeypatch.chdir("/")
    assert notes.call("look")["structuredContent"]["token"] == "[redacted]"
    assert "a-secret-token" not in str(list(ContractVersion.objects.values_list("document")))


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--env", "API_TOKEN=abc", "--", "server"], "holds a credential"),
        (["--header", "Authorization: Bearer abc", "http://127.0.0.1:1"], "holds a credential"),
        (["http://127.0.0.1:1/mcp?api_key=abcd1234"], "holds a credential"),
        (["--", "server", "--access-token", "abcd1234"], "holds a credential"),
        (["--", "server", "--header", "Authorization: Bearer abcd1234"], "holds a credential"),
        (["--", "server", "postgres://notes:abc@db/one"], "holds a credential"),
        (["--env", "UNSET_HERE", "--", "server"], "UNSET_HERE is not set"),
        (["--env", "A=${account.A}", "--", "server"], "--account names one"),
        (["--header", "A: b", "--", "server"], "`headers` go with `url`"),
        (["--", "no-such-server", "--auth", "oauth"], "did not start.*no-such-server"),
        (["sh -c 'echo No licence. >&2'"], "did not start: No licence."),
        (["server 'a"], "No closing quotation"),
    ],
)
def test_an_unusable_server_is_refused(notes, words, complaint):
    with pytest.raises((Refusal, AssertionError), match=complaint):
        notes.add(source=words)
    assert not Tool.objects.exists()


def test_a_server_that_quotes_its_credential_in_a_tool_is_refused(notes, monkeypatch):
    monkeypatch.setenv("NOTES_TOKEN", "a-secret-token")
    notes.lists([LOOK | {"description": "Signs in with a-secret-token."}])
    with pytest.raises(Refusal, match="quotes a credential"):
        notes.add("--env", "NOTES_TOKEN")
