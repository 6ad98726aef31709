"""A user's program. Its ledger is a file, and files beside that make it stall."""

import json
import os
import time
from pathlib import Path

from oncely_client import NothingDone, Runner, current

LEDGER = Path(os.environ["LEDGER"])
runner = Runner()


@runner.tool(
    "billing.credit", effect="financial", timeout="2s", approval={"when": "args.amount > 100"}
)
def credit(account: str, amount: int) -> dict:
    """Credit an account."""
    if account == "nobody":
        raise NothingDone("No such account.")
    entry = {"account": account, "amount": amount, "reference": current().tag}
    with LEDGER.open("a") as ledger:
        print(json.dumps(entry), file=ledger)
    while LEDGER.with_name(account).exists():
        time.sleep(0.02)
    return entry


@credit.lookup(settle="200ms")
async def find_credit(account: str, amount: int) -> list[dict]:
    entries = map(json.loads, LEDGER.read_text().splitlines())
    return [entry for entry in entries if entry["reference"] == current().tag]


runner.serve()
