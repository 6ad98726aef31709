"""The story. Every state and count in it is read from Oncely or from the provider's ledger."""

import json

import httpx

from sandbox.demo.stage import AGENT, PEOPLE, Stage
from sandbox.demo.steps import count_refunds, heading, line, refund, say, show_history, wait_for
from sandbox.faults import Fault
from sandbox.provider import API_KEY

AMOUNT = 25_000


def open_with() -> None:
    say("[bold]An agent refunds $250. The provider makes the refund, and its answer is lost.[/]")
    say("[dim]Starting a throwaway Oncely and a sandbox payments provider...[/]")


def retry_naively(stage: Stage) -> None:
    heading("1. With a plain retry loop")
    charge = "ch_plain_retry"
    stage.sandbox.provider.faults.add(Fault.DROP_AFTER, on=charge)
    for attempt in range(1, 4):
        try:
            response = stage.http.post(
                f"{stage.sandbox.url}/v1/refunds",
                data={"charge": charge, "amount": AMOUNT},
                headers={"Authorization": f"Bearer {API_KEY}"},
            )
        except httpx.TransportError:
            line("agent", f"try {attempt}: the connection closed with no answer")
        else:
            line("agent", f"try {attempt}: {response.json()['status']}")
            break
    count_refunds(stage, charge)


def retry_through_oncely(stage: Stage) -> None:
    heading("2. The same fault through Oncely, with no idempotency key to help at the provider")
    charge = "ch_through_oncely"
    stage.sandbox.provider.faults.add(Fault.DROP_AFTER, on=charge)
    request = ("payments.refund_verified", charge, AMOUNT, "The order arrived broken.")
    operation = refund(stage, *request).json()
    line("agent", "submits the refund under its own key")
    approval = wait_for(stage, operation, "awaiting_approval")["approval"]
    line("oncely", "holds it: refunds over $100 need a person")
    decision = {"digest": approval["digest"], "comment": "The photos show the damage."}
    stage.ask("approver-1", f"/approvals/{approval['id']}/approve", decision)
    line("approver-1", f"approves this exact request (digest {approval['digest'][:12]})")
    wait_for(stage, operation, "succeeded")
    show_history(stage, operation)
    replay = refund(stage, *request)
    same = "the same" if replay.json()["id"] == operation["id"] else "another"
    line("agent", f"asks again, and gets {same} operation: {replay.json()['state']}")
    count_refunds(stage, charge)


def leave_a_case(stage: Stage) -> None:
    heading("3. The same fault at a provider that cannot be asked what it did")
    charge = "ch_unverifiable"
    stage.sandbox.provider.faults.add(Fault.DROP_AFTER, on=charge)
    intent = "The subscription was billed twice."
    operation = refund(stage, "payments.refund_unverifiable", charge, 4_900, intent).json()
    line("agent", "submits a refund of $49")
    operation = wait_for(stage, operation, "manual_review")
    line("oncely", f"{operation['state']}, effect {operation['effect']}: opens a case")
    line("oncely", f'tells the agent: "{operation["guidance"]}"')
    count_refunds(stage, charge)


def invite(stage: Stage) -> None:
    heading("Your turn: an approval, a case and a difference are waiting")
    line("Console", f"{stage.url}/admin/")
    line("Sign in as", ", ".join(PEOPLE))
    line("Password", stage.password)
    line("Ledger", f"{stage.sandbox.url}/sandbox/ledger")
    line("API docs", f"{stage.url}/api/docs")
    say("\nA case needs both operators: one proposes, the other confirms. To be the agent:\n")
    body = json.dumps({"tool": "payments.refund", "arguments": {"charge": "ch_1", "amount": 900}})
    say(f"curl {stage.url}/api/v1/operations \\")
    say(f"  -H 'Authorization: Bearer {stage.keys[AGENT]}' \\")
    say("  -H 'Idempotency-Key: try-1' -H 'Prefer: wait=10' -H 'Content-Type: application/json' \\")
    say(f"  -d '{body}'")
    say("\n[dim]Ctrl-C stops the demo and removes its data.[/]")
