"""Records what this version promises, for later ones to be held to: `make promises`."""

import json
import shutil
import sqlite3
import tomllib
from contextlib import closing

import httpx

from oncely_client import Runner
from tests.support.isolation import isolate, scratch_folder
from tests.support.processes import ROOT, eventually

PROMISED = ROOT / "tests/release/promised"
# The stored database is this old whenever a test opens it, and must not be purged or expire.
SETTINGS = {"ONCELY_RETENTION": "forever"}
FAR_OFF = "2099-01-01T00:00:00Z"


def names():
    from operations.states import State
    from tests.release import surface

    commands = surface.commands()
    return sorted(
        [f"state {state}" for state in State]
        + [f"error {code.name} {code.status}" for code in surface.error_codes()]
        + [f"setting {name}" for name in surface.settings()]
        + [f"oncely {path}" for path in commands]
        + [
            f"oncely {path} {option}"
            for path, command in commands.items()
            for parameter in command.params
            for option in parameter.opts
            if option.startswith("-")
        ]
    )


def _record_contracts(folder):
    from contracts import loading

    shutil.copytree(ROOT / "sandbox/contracts", folder)
    shutil.copytree(ROOT / "connectors/shipped", folder, dirs_exist_ok=True, ignore=_code)
    return {contract.name: contract.guarantee.value for contract in loading.load(folder)}


_code = shutil.ignore_patterns("__*")


def runner_of(credits, url, key):
    """Records hold its contract, so it must not change."""
    runner = Runner(url, key)

    @runner.tool("billing.credit")
    def credit(amount: int) -> None:
        credits.append(amount)

    return runner


def closed_until(stack):
    with closing(sqlite3.connect(stack.home / "oncely.sqlite3")) as database:
        closed = "SELECT closed_until FROM reconciliation_books WHERE closed_until IS NOT NULL"
        return [moment for (moment,) in database.execute(closed)]


def _close_the_books(stack, sandbox):
    """Returns the id of the one object that differs."""
    stack.agent.wait_for(stack.agent.start("payments.charge", {"amount": 900}), "succeeded")
    headers = {"Authorization": f"Bearer {sandbox.env['PAYMENTS_KEY']}"}
    httpx.post(f"{sandbox.url}/v1/charges", data={"amount": 5}, headers=headers, trust_env=False)

    def differences():
        run = stack.cli("reconcile", "payments.charge", "--json", check=False)
        return json.loads(run.stdout)["differences"]

    [difference] = eventually(differences, "the stray charge to settle")
    assert closed_until(stack)
    return difference["object_id"]


def _record_database(dump):
    from sandbox.faults import Fault
    from sandbox.server import Sandbox
    from tests.support.stack import Stack
    from tests.support.tools import sandbox_contract

    calls = []

    def call(state, tool, amount):
        request = {"tool": tool, "arguments": {"charge": f"ch_{state}", "amount": amount}}
        started = stack.agent.start(**request, key=state, expires_at=FAR_OFF)
        calls.append({"request": request, "operation": stack.agent.wait_for(started, state)})

    def wait(tool, **arguments):
        return stack.agent.start(tool, arguments, on_behalf_of="shop-1", expires_at=FAR_OFF)

    with Sandbox() as sandbox, Stack(scratch_folder(), env=SETTINGS | sandbox.env) as stack:
        patient = {"decide_within": "3650d"}
        # Once the record is old, workers would compare it with a sandbox that never saw its calls.
        unread = {"statement": {"every": False}}
        stack.apply(
            sandbox_contract("payments.charge", **unread),
            sandbox_contract("payments.refund", sensitive=["charge"], approval=patient, **unread),
            sandbox_contract("payments.refund_unverifiable"),
            sandbox_contract(
                "payments.refund_unverifiable",
                name="shops.refund",
                account="{{ operation.on_behalf_of }}",
                http={"headers": {"Authorization": "Bearer ${account.TOKEN}"}},
                compensation=None,
            ),
        )
        stack.cli("account", "set", "shop-1", "TOKEN", stdin=sandbox.env["PAYMENTS_KEY"])
        limit = ["--amount", "1000", "--currency", "usd", "--by", "account", "--per", "30d"]
        stack.cli("budget", "set", "shops", "--tools", "shops.*", *limit)
        runner_key = stack.cli("runner", "add", "billing").stdout.strip()
        person = stack.add_person("person-1", "approver", "operator")
        stack.start()
        call("succeeded", "payments.refund", 900)
        sandbox.provider.faults.add(Fault.REJECTED)
        call("failed_without_effect", "payments.refund", 900)
        sandbox.provider.faults.add(Fault.DROP_AFTER)
        call("manual_review", "payments.refund_unverifiable", 900)
        call("awaiting_approval", "payments.refund", 50_000)
        stray = _close_the_books(stack, sandbox)
        runner_of([], stack.url, runner_key).start().stop()
        stack.cli("pause")
        call("ready", "payments.refund", 900)
        waiting = {
            "for_an_account": wait("shops.refund", charge="ch_account", amount=900),
            "over_budget": wait("shops.refund", charge="ch_over_budget", amount=1001),
            "for_a_runner": wait("billing.credit", amount=7),
        }
        stack.cli("audit", "checkpoints")
        stack.web.stop()
        with closing(sqlite3.connect(stack.home / "oncely.sqlite3")) as database:
            dump.write_text("\n".join(database.iterdump()) + "\n")
    return {
        "agent": stack.agent.key,
        "person": person.key,
        "runner": runner_key,
        "calls": calls,
        "waiting": waiting,
        "books": {"closed_until": closed_until(stack), "difference": stray},
    }


def record():
    from tests.release import surface

    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    folder = PROMISED / version
    shutil.rmtree(folder, ignore_errors=True)
    documents = {
        "guarantees": _record_contracts(folder / "contracts"),
        "database": _record_database(folder / "database.sql"),
        "openapi": surface.api_schema(),
        "names": names(),
    }
    for name, document in documents.items():
        (folder / f"{name}.json").write_text(json.dumps(document, indent=1) + "\n")
    print(f"Wrote {folder}")


if __name__ == "__main__":
    import django

    isolate()
    django.setup()
    record()
