"""This version keeps what each released one promised."""

import json
import sqlite3
from contextlib import closing

import pytest

from contracts import loading
from tests.release import surface
from tests.release.promises import PROMISED, SETTINGS, closed_until, names, runner_of

each_version = pytest.mark.parametrize("version", sorted(PROMISED.iterdir()), ids=lambda p: p.name)


def promised(version, name):
    return json.loads((version / f"{name}.json").read_text())


def described(schema, document, at, seen=()):
    """(place, kind of fact, fact) for a JSON Schema and all that it holds."""
    if reference := schema.get("$ref"):
        if reference not in seen:
            target = document["components"]["schemas"][reference.rpartition("/")[2]]
            yield from described(target, document, at, (*seen, reference))
        return
    yield at, "exists", ""
    kinds = schema.get("type", [])
    yield from ((at, "type", kind) for kind in ([kinds] if isinstance(kinds, str) else kinds))
    yield from ((at, "value", str(value)) for value in schema.get("enum", []))
    yield from ((at, "requires", name) for name in schema.get("required", []))
    inner = [(at, each) for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, [])]
    inner += [(f"{at}.{name}", each) for name, each in schema.get("properties", {}).items()]
    inner += [(f"{at}[]", schema["items"])] if "items" in schema else []
    for place, each in inner:
        yield from described(each, document, place, seen)


def api_facts(document):
    """What callers may send, and what they get back."""
    sent, received = set(), set()
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            at = f"{method} {path}"
            sent.add((at, "exists", ""))
            for parameter in route.get("parameters", []):
                name = parameter["name"]
                sent.update(described(parameter["schema"], document, f"{at} {name}"))
                sent.update([(at, "requires", name)] if parameter.get("required") else [])
            for body in route.get("requestBody", {}).get("content", {}).values():
                sent.update(described(body["schema"], document, f"{at} body"))
            for status, answer in route["responses"].items():
                for body in answer.get("content", {}).values():
                    received.update(described(body["schema"], document, f"{at} {status}"))
    return sent, received


def api_breaks(old, new):
    (old_sent, old_received), (new_sent, new_received) = api_facts(old), api_facts(new)
    places = {place for place, _, _ in old_sent | old_received}
    return sorted(
        [fact for fact in old_sent - new_sent if fact[1] != "requires"]
        + [fact for fact in new_sent - old_sent if fact[1] == "requires" and fact[0] in places]
        + list(old_received - new_received)
        + [fact for fact in new_received - old_received if fact[1] == "type" and fact[0] in places]
    )


@each_version
def test_the_api_still_serves_its_callers(version):
    assert api_breaks(promised(version, "openapi"), surface.api_schema()) == []


@pytest.mark.parametrize(
    ("change", "breaks"),
    [
        (lambda shapes: shapes["OperationShape"]["properties"].pop("effect"), True),
        (
            lambda shapes: shapes["OperationShape"]["properties"]["settled"].update(type="string"),
            True,
        ),
        (lambda shapes: shapes["Submission"]["required"].append("intent"), True),
        (
            lambda shapes: shapes["OperationShape"]["properties"].update(new={"type": "string"}),
            False,
        ),
    ],
)
def test_a_break_in_the_api_is_told_from_an_addition(change, breaks):
    old, new = (promised(min(PROMISED.iterdir()), "openapi") for _ in range(2))
    change(new["components"]["schemas"])
    assert bool(api_breaks(old, new)) == breaks


@each_version
def test_no_state_code_setting_command_or_option_is_gone(version):
    assert set(promised(version, "names")) - set(names()) == set()


@each_version
def test_its_contracts_still_load_with_their_guarantees(version):
    loaded = {contract.name: contract.guarantee for contract in loading.load(version / "contracts")}
    assert loaded == promised(version, "guarantees")


def check_account_budget_runner_and_books(stack, agent, record):
    waiting, books, credits = record["waiting"], record["books"], []
    agent.wait_for(waiting["for_an_account"], "succeeded")
    stopped = agent.wait_for(waiting["over_budget"], "cancelled_before_dispatch")
    assert stopped["reason"] == "over_budget"
    with runner_of(credits, stack.url, record["runner"]):
        agent.wait_for(waiting["for_a_runner"], "succeeded")
    assert credits == [7]
    assert closed_until(stack) == books["closed_until"]
    stack.cli("reconcile", "payments.charge", "--explain", books["difference"], "Made by hand.")


@each_version
def test_its_database_remembers_its_keys_and_finishes_its_work(version, open_stack, sandbox):
    record = promised(version, "database")
    with open_stack("embedded", env=SETTINGS, migrated=False) as stack:
        with closing(sqlite3.connect(stack.home / "oncely.sqlite3")) as database:
            database.executescript((version / "database.sql").read_text())
        agent, person = stack.start().client(record["agent"]), stack.client(record["person"])
        stored = {call["operation"]["state"]: call["operation"] for call in record["calls"]}
        for call, (key, then) in zip(record["calls"], stored.items(), strict=True):
            now = agent.submit(**call["request"], key=key).json()
            for field in ("id", "state", "effect", "arguments", "result"):
                assert now[field] == then[field]
            assert agent.submit(call["request"]["tool"], {}, key=key).status_code == 422
        person.act(f"/cases/{stored['manual_review']['case']['id']}/claim")
        held = stored["awaiting_approval"]
        approval = held["approval"]
        person.act(f"/approvals/{approval['id']}/reject", digest=approval["digest"], comment="No.")
        stack.cli("resume")
        agent.wait_for(stored["ready"]["id"], "succeeded")
        agent.wait_for(held["id"], "cancelled_before_dispatch")
        sent = ["ch_ready"]
        if version.name != "0.1.0":
            check_account_budget_runner_and_books(stack, agent, record)
            sent.insert(0, "ch_account")
        assert "is intact" in stack.cli("audit", "verify").stdout
    assert sorted(effect.fields["charge"] for effect in sandbox.provider.ledger.effects()) == sent
