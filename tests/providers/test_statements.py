"""The shipped contracts' statements, and a statement over a transport other than HTTP."""

import json
from uuid import uuid4

import pytest

from connectors.python import Succeeded
from tests.assurance.drilling import oncely
from tests.providers.fakes.slack import BOT
from tests.providers.test_lost_answers import ISSUE, POST, REPO
from tests.statements.office import Office, cases, found

NOTES = []


def differences(world, tool):
    world.advance("20m")
    return Office(world).differences(tool=tool)


@pytest.mark.parametrize("kind", ["refund", "payment_intent"])
def test_the_books_of_localstripe(world, stripe, run, kind):
    def arguments():
        if kind == "refund":
            return {"charge": stripe.charge(), "amount": 900}
        return {**stripe.card_holder(), "amount": 900, "currency": "usd"}

    tool = f"stripe.{kind}"
    ops = [run(tool, arguments()) for _ in range(2)]
    assert {op.state for op in ops} == {"succeeded"}
    # Other tests share this server, and what they made is nobody's here.
    for _, object_id in differences(world, tool):
        assert object_id not in [op.result["id"] for op in ops]
        oncely("reconcile", tool, "--explain", object_id, "Another test's.")
    report = Office(world).reconcile(tool=tool)
    assert (found(report), report["statements"][0]["operations"]) == ([], 2)

    by_hand = stripe.create(f"{kind}s", **arguments())

    assert differences(world, tool) == [("untagged", by_hand)]
    assert not cases()


def test_github_issues_of_other_people_are_left_out(world, github, run):
    op, vanished = (run("github.create_issue", ISSUE | {"title": title}) for title in "AB")
    github.add_issue("A copy", op.result["body"], author="someone")
    github.add_issue("A pull request", pull_request={})
    assert differences(world, "github.create_issue") == []

    by_hand = github.add_issue("By hand", f"Request {uuid4()} failed.")
    del github.issues[vanished.result["number"]]

    assert differences(world, "github.create_issue") == [
        ("missing", str(vanished.result["number"])),
        ("untagged", str(by_hand["number"])),
    ]


def test_a_github_comment_that_was_made_twice(world, github, run):
    github.add_issue("The basket is empty")
    op = run("github.create_comment", REPO | {"issue_number": 1, "body": "Fixed."})
    assert differences(world, "github.create_comment") == []

    twin = github.add_comment("1", op.result["body"])

    assert differences(world, "github.create_comment") == [("duplicate", str(twin["id"]))]


def test_slack_replies_and_other_peoples_messages_are_left_out(world, slack, run):
    op = run("slack.post_message", POST)
    reply = run("slack.post_message", POST | {"text": "Done.", "thread_ts": op.result["ts"]})
    slack.add_message("Thanks!", user="U99")
    assert reply.state == "succeeded"
    assert differences(world, "slack.post_message") == []

    by_hand = slack.add_message("From a script.", user=BOT)

    assert differences(world, "slack.post_message") == [("untagged", by_hand["ts"])]


def add_note(tag):
    NOTES.append({"id": len(NOTES) + 1, "tag": tag})
    return Succeeded(NOTES[-1])


def list_notes(start, end):
    return Succeeded(NOTES if start < end else [])


def test_a_python_function_gives_a_statement(world):
    contract = {
        "name": "notes.add",
        "effect": "write",
        "arguments": {"type": "object"},
        "python": {"module": __name__},
        "call": {"function": "add_note", "arguments": {"tag": "{{ operation.tag }}"}},
        "statement": {
            "function": "list_notes",
            "arguments": {"start": "{{ period.start }}", "end": "{{ period.end }}"},
            "items": "response.json",
            "tag": "item.tag",
            "more": False,
            "settle": 0,
        },
    }
    world.apply(json.dumps(contract))
    op = world.submit("notes.add", {})
    world.settle()
    assert differences(world, "notes.add") == []

    add_note(op.tag)

    assert differences(world, "notes.add") == [("duplicate", "2")]
    assert cases() == {op.id: "duplicate_effect"}
