"""After the lost answers, a few lines each on what else Oncely does."""

import json
import logging
import os
import time
from importlib.util import find_spec
from typing import Any

from sandbox.demo.stage import RUNNER, Stage
from sandbox.demo.steps import count_refunds, events, heading, line, refund, submit, wait_for

# A statement ends the contract's `settle` ago, on a whole second.
_SECONDS_TO_SETTLE = 5


def amend(stage: Stage) -> None:
    heading("4. An approver changes the amount")
    charge = "ch_teapot"
    operation = refund(stage, "payments.refund", charge, 18_000, "The teapot is damaged.").json()
    line("agent", f"asks: {operation['summary']}")
    approval = wait_for(stage, operation, "awaiting_approval")["approval"]
    change = {"digest": approval["digest"], "arguments": {"amount": 4_000}}
    change["comment"] = "Only the lid broke."
    amended = stage.ask("approver-1", f"/approvals/{approval['id']}/amend", change).json()
    line("approver-1", f"amends it: {amended['summary']}")
    stage.ask("operator-1", f"/approvals/{amended['id']}/approve", {"digest": amended["digest"]})
    line("operator-1", "approves, since whoever amends may not")
    wait_for(stage, operation, "succeeded")
    count_refunds(stage, charge)
    intent = "The customer returned the laptop unopened."
    held = refund(stage, "payments.refund", "ch_laptop", 129_900, intent).json()
    wait_for(stage, held, "awaiting_approval")


def call_a_function(stage: Stage) -> None:
    heading("5. A Python function in your own process, which fails after its work is done")
    if not find_spec("oncely_client"):
        line("skipped", "A runner is a part of the client: pip install ./client", "dim")
        return
    from sandbox.demo import shop

    # The runner logs the traceback of the failure, and would follow a proxy even to loopback.
    logging.getLogger("oncely_client").setLevel(logging.CRITICAL)
    os.environ["no_proxy"] = "*"
    credits: list[dict[str, Any]] = []
    runner = shop.runner_of(credits, stage.url, stage.keys[RUNNER]).start()
    stage.ending.callback(runner.stop, timeout=0)
    arguments = {"customer": "min-jun", "amount": 90_000, "currency": "krw"}
    operation = submit(stage, "shop.credit", arguments, "The parcel was late.", "credit-1").json()
    line("agent", f"asks: {operation['summary']}")
    operation = wait_for(stage, operation, "succeeded")
    line("oncely", f"asks the function's lookup: {operation['state']} ({_reason(operation)})")
    line("shop", f"credits given: {len(credits)}", "bold green" if len(credits) == 1 else "red")


def observe(stage: Stage) -> None:
    heading("6. A policy is tried before it is enforced")
    _command(stage, "observe", "payments.charge")
    intent = "The customer upgraded their plan."
    operation = submit(stage, "payments.charge", {"amount": 48_000}, intent, "charge-1").json()
    line("agent", f"asks: {operation['summary']}")
    wait_for(stage, operation, "succeeded")
    for waived in events(stage, operation, "hold_waived"):
        line("oncely", f'sends it at once, and records what would have held it: "{waived["rule"]}"')


def close_the_books(stage: Stage) -> None:
    heading("7. The provider's statement shows what went around Oncely: the retry loop's refunds")
    tool, second = "payments.refund_verified", stage.sandbox.provider.ledger.effects()[1]
    stage.until(lambda: time.time() > second.created + _SECONDS_TO_SETTLE, "the refunds to settle")
    report = json.loads(_command(stage, "reconcile", tool, "--json", status=1))
    for difference in report["differences"]:
        line("oncely", f"{difference['object_id']}: {difference['detail']}")
    meant = report["differences"][0]["object_id"]
    stage.run("reconcile", tool, "--explain", meant, "The customer was owed this one.")
    line("operator", f"explains {meant}, which was owed; the second stays open")


def _command(stage: Stage, *arguments: str, status: int = 0) -> str:
    line("operator", f"$ oncely {' '.join(arguments)}")
    return stage.run(*arguments, status=status)


def _reason(operation: dict[str, Any]) -> str:
    return str(operation["reason"]).replace("_", " ")
