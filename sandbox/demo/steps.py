"""What the agent does and what the visitor is told, in every part of the story."""

from typing import Any

import httpx
from rich.console import Console
from rich.markup import escape

from sandbox.demo.stage import AGENT, Stage

CUSTOMER_DESK = "support-desk"

say = Console(highlight=False, soft_wrap=True, emoji=False).print


def heading(text: str) -> None:
    say(f"\n[bold]{text}[/]")


def line(who: str, text: str, style: str = "default") -> None:
    say(f"   [cyan]{who:<11}[/] [{style}]{escape(text)}[/]")


def submit(
    stage: Stage, tool: str, arguments: dict[str, Any], intent: str, key: str
) -> httpx.Response:
    body = {"tool": tool, "arguments": arguments, "intent": intent, "on_behalf_of": CUSTOMER_DESK}
    return stage.ask(AGENT, "/operations", body, key=key)


def refund(stage: Stage, tool: str, charge: str, amount: int, intent: str) -> httpx.Response:
    return submit(stage, tool, {"charge": charge, "amount": amount}, intent, f"refund-{charge}")


def wait_for(stage: Stage, operation: dict[str, Any], state: str) -> dict[str, Any]:
    def reached() -> dict[str, Any] | None:
        latest: dict[str, Any] = stage.ask(AGENT, f"/operations/{operation['id']}").json()
        return latest if latest["state"] == state else None

    return stage.until(reached, f"{operation['tool']} to be {state}")


def events(stage: Stage, operation: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    history = stage.ask(AGENT, f"/operations/{operation['id']}/events").json()["results"]
    return [event["data"] for event in history if event["kind"] == kind]


def show_history(stage: Stage, operation: dict[str, Any]) -> None:
    moves = events(stage, operation, "moved")
    first_send = [move["state"] for move in moves].index("dispatching")
    for move in moves[first_send:]:
        line("oncely", f"{move['state']} ({move['reason'].replace('_', ' ')})")


def count_refunds(stage: Stage, charge: str) -> None:
    refunds = stage.sandbox.provider.ledger.effects(charge)
    dollars = sum(refund.fields["amount"] for refund in refunds) / 100
    counted, colour = (
        ("1 refund", "green") if len(refunds) == 1 else (f"{len(refunds)} refunds", "red")
    )
    line("ledger", f"{counted}, ${dollars:,.2f} paid out", f"bold {colour}")
