"""A user's program and Oncely, as real processes that are killed."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import pytest

from tests.release.test_manual import block
from tests.support.processes import Process, child_environment, eventually
from tests.support.stack import Stack


@dataclass
class Site:
    stack: Stack
    program: Process
    ledger: Path

    def credit(self, *, stalls=False):
        """Returns the operation's id and, once removed, what lets the function return."""
        stall = self.ledger.with_name(uuid4().hex)
        if stalls:
            stall.touch()
        return self.stack.agent.start("billing.credit", {"account": stall.name, "amount": 5}), stall

    def effects(self, stall):
        entries = map(json.loads, self.ledger.read_text().splitlines())
        return [entry for entry in entries if entry["account"] == stall.name]


@pytest.fixture(scope="module", params=["embedded", "production"])
def opened(request, open_stack):
    with open_stack(request.param) as stack:
        key = stack.cli("runner", "add", "billing", "--tools", "billing.*").stdout.strip()
        (ledger := stack.home / "ledger").touch()
        env = child_environment(ONCELY_URL=stack.url, ONCELY_RUNNER_KEY=key, LEDGER=str(ledger))
        command = [sys.executable, Path(__file__).with_name("billing.py")]
        # Before Oncely is up, as when both start together.
        with Process("billing", command, stack.home, env=env) as program:
            stack.start()
            eventually(lambda: stack.agent.listed("/tools"), "the tool to be published")
            if stack.redis:
                stack.redis.kill()
            yield Site(stack, program, ledger)
            print(program.last_words)


@pytest.fixture
def site(opened):
    opened.program.start()
    return opened


def test_killed_after_the_effect_and_started_again_it_succeeds_with_one_effect(site):
    operation_id, stall = site.credit(stalls=True)
    eventually(lambda: site.effects(stall), "the effect")
    site.program.restart()
    operation = site.stack.agent.wait_for(operation_id, "succeeded")
    assert (operation["reason"], [operation["result"]]) == (
        "found_at_provider",
        site.effects(stall),
    )


def test_an_answer_is_kept_while_oncely_is_away(site):
    operation_id, stall = site.credit(stalls=True)
    eventually(lambda: site.effects(stall), "the effect")
    warnings = site.program.log.count("keeps trying")
    site.stack.web.kill()
    stall.unlink()
    eventually(lambda: site.program.log.count("keeps trying") > warnings, "the runner to notice")
    site.stack.web.start()

    def answers():
        events = site.stack.agent.events(operation_id)
        return [each for each in events if each["data"].get("source") == "answer"]

    eventually(answers, "the answer")
    assert site.stack.agent.operation(operation_id)["state"] == "succeeded"
    assert len(site.effects(stall)) == 1


def test_a_runner_that_froze_while_it_waited_is_given_nothing(site):
    site.stack.agent.wait_for(site.credit()[0], "succeeded")
    site.program.freeze()
    eventually(lambda: "No runner" in site.stack.cli("doctor", check=False).stdout, "the doctor")
    operation_id, stall = site.credit()
    eventually(lambda: site.stack.agent.operation(operation_id)["reason"] == "no_runner")
    site.program.thaw()
    assert site.stack.agent.wait_for(operation_id, "succeeded")["attempts"] == 1
    assert len(site.effects(stall)) == 1


def test_asked_to_stop_it_lets_its_call_end_and_leaves(site):
    operation_id, stall = site.credit(stalls=True)
    eventually(lambda: site.effects(stall), "the effect")
    site.program._child.terminate()
    stall.unlink()
    assert site.program.wait() == 0
    assert site.stack.agent.operation(operation_id)["state"] == "succeeded"
    listed = site.stack.cli("runner", "list").stdout.splitlines()[-1]
    assert listed.split() == ["billing", "active", "billing.*", "0"]


def test_the_readmes_function_is_a_tool_as_written(site):
    stack, key = site.stack, site.stack.cli("runner", "add", "notes").stdout.strip()
    env = child_environment(ONCELY_URL=stack.url, ONCELY_RUNNER_KEY=key)
    with Process("notes", [sys.executable, "-c", block("Runner()")], stack.home, env=env) as notes:
        eventually(lambda: len(stack.agent.listed("/tools")) == 2, "the tool to be published")
        stack.agent.wait_for(stack.agent.start("notes.write", {"text": "Hello"}), "succeeded")
        assert (stack.home / "notes.txt").read_text() == "Hello\n"
        stack.cli("runner", "revoke", "notes")
        assert notes.wait() == 1 and "unauthenticated" in notes.log
