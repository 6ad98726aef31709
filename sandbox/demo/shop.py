"""A shop's own function as a tool. Only this part of the demo needs the client."""

from typing import Any

from oncely_client import Runner, current


def runner_of(credits: list[dict[str, Any]], url: str, key: str) -> Runner:
    runner = Runner(url, key)

    @runner.tool(
        "shop.credit",
        effect="financial",
        summary="Credit {{ args.amount | money(args.currency) }} to {{ args.customer }}",
        amount="args.amount",
        currency="args.currency",
        approval={
            "when": False,
            "tiers": [{"above": 10_000, "currency": "usd"}, {"above": 150_000, "currency": "krw"}],
        },
    )
    def credit(customer: str, amount: int, currency: str) -> dict[str, Any]:
        """Give a customer store credit."""
        entry = {"id": f"cr_{len(credits) + 1}", "amount": amount, "tag": current().tag}
        credits.append(entry)
        if len(credits) == 1:
            raise ConnectionError("The shop's database went away after the commit.")
        return entry

    @credit.lookup(settle="1s")
    def find_credit(customer: str, amount: int, currency: str) -> list[dict[str, Any]]:
        return [entry for entry in credits if entry["tag"] == current().tag]

    return runner
