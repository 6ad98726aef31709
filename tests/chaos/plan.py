"""The tools under test, their clocks, and the seeded list of what the agents will ask for."""

import json
import random
from dataclasses import dataclass

from tests.runners.refunds import refund_runner
from tests.support.tools import merged, sandbox_contract

# In seconds. A frozen worker outlives its lease, but not the lag that `settle` declares:
# TIMEOUT + LEASE_MARGIN < FREEZE < TIMEOUT + SETTLE, and likewise for the provider's delays.
TIMEOUT = 2
LEASE_MARGIN = 1
FREEZE = 4
SETTLE = 6
# Two thirds of it end the transaction of a frozen worker, before the worker thaws.
DATABASE_TIMEOUT = 4.5
PROVIDER_DELAY = 2.5
LOOKUP_LAG = 0.5
FAULT_RATE = 0.3
REINSTATE_EVERY = 30

NEEDS_APPROVAL = 20_000
SMALL = 900

CLOCKS = {
    "call": {"timeout": f"{TIMEOUT}s"},
    "retry": {"attempts": 10, "first_delay": "200ms", "max_delay": "2s"},
    "reconcile": {"first_delay": "500ms", "max_delay": "2s"},
    "limits": {"circuit": {"cool_down": "1s"}},
}
LOOKUP = {"lookup": {"settle": f"{SETTLE}s"}}
BY_STATUS = [
    {"when": "item.status == 'succeeded'", "is": "succeeded"},
    {"when": "item.status == 'pending'", "is": "accepted"},
    {"when": "item.status == 'failed'", "is": "failed"},
]
KEY_ONLY = {"lookup": None, "webhook": None, "status": {"outcomes": BY_STATUS}}
# Nothing can tell how its pending calls end, so they go to a person.
NO_NEWS = {"reconcile": {"pending": f"{SETTLE}s"}}
# An offset takes the account of what it offsets.
SHOP = {"account": "none", "http": {"headers": {"Authorization": "Bearer ${account.TOKEN}"}}}
SHOP_REFUND = SHOP | {
    "account": "shop-{{ args.charge[-1:] }}",
    "compensation": {"tool": "shop.charge"},
}
# The provider does not know this header.
IGNORED_KEY = {"idempotency": {"header": "X-Idempotency-Key"}}
MISTAKES = {
    "blind": ("payments.refund_verified", merged(LOOKUP, {"lookup": {"path": "/v1/payouts"}})),
    # It misses the refunds of a charge with a capital in its name.
    "filtered": (
        "payments.refund_verified",
        merged(LOOKUP, {"lookup": {"query": {"charge": "{{ args.charge | lower }}"}}}),
    ),
    "short_settle": ("payments.refund_verified", {"lookup": {"settle": "50ms"}}),
    "ignored_key": ("payments.refund", LOOKUP | IGNORED_KEY),
    "ignored_key_only": ("payments.refund", KEY_ONLY | IGNORED_KEY),
}
# What a mistaken lookup cannot settle goes to a person, by default only after an hour.
SOON_A_CASE = {"reconcile": CLOCKS["reconcile"] | {"deadline": "12s"}}
# Each tool's contract, and its share of the load.
TOOLS = {
    "keyed": ("payments.refund", LOOKUP, 20),
    "shop.keyed": ("payments.refund", LOOKUP | SHOP_REFUND, 10),
    "key_only": ("payments.refund", KEY_ONLY, 15),
    "verified": ("payments.refund_verified", LOOKUP, 25),
    "shop.verified": ("payments.refund_verified", LOOKUP | SHOP_REFUND, 10),
    "unverifiable": ("payments.refund_unverifiable", NO_NEWS, 10),
    "read": ("payments.list_refunds", {}, 10),
    "payments.charge": ("payments.charge", LOOKUP, 0),
    "shop.charge": ("payments.charge", LOOKUP | SHOP, 0),
    **{name: (base, changes | SOON_A_CASE, 1) for name, (base, changes) in MISTAKES.items()},
}
FOR_SHOPS = ("shop.keyed", "shop.verified")
# Runners serve this one, as a function that calls the same provider.
FUNCTION, FUNCTION_SHARE = "function", 20
SELF_SETTLING = ("keyed", "key_only", "verified", *FOR_SHOPS, FUNCTION)
CONTRACTS = [
    sandbox_contract(base, name=name, marked_by="tag", **CLOCKS | changes)
    for name, (base, changes, _) in TOOLS.items()
]


def runner(ask):
    clocks = {key: value for key, value in CLOCKS.items() if key != "call"}
    return refund_runner(ask, {FUNCTION: {"settle": f"{SETTLE}s"}}, timeout=f"{TIMEOUT}s", **clocks)


CONTRACTS.append(json.dumps(runner(None).tools[FUNCTION].contract))


@dataclass
class Intent:
    """One thing that an agent wants. Its charge is its own, and doubles as its key."""

    charge: str
    tool: str
    amount: int = SMALL
    repeated: bool = False
    cancelled: bool = False
    compensated: bool = False
    rejected: bool = False
    # Its agent does not come back after a failover.
    forgotten: bool = False

    @property
    def arguments(self) -> dict:
        return {"charge": self.charge} | ({} if self.tool == "read" else {"amount": self.amount})


def plan(count: int, seed: int) -> list[Intent]:
    chance = random.Random(seed)
    shares = [share for *_, share in TOOLS.values()]
    tools = chance.choices([*TOOLS, FUNCTION], [*shares, FUNCTION_SHARE], k=count)
    intents = [
        Intent(
            charge=f"{'Order' if tool == 'filtered' and number % 4 == 0 else 'order'}-{number}",
            tool=tool,
            amount=NEEDS_APPROVAL if chance.random() < 0.05 else SMALL,
            repeated=chance.random() < 0.1,
            cancelled=chance.random() < 0.03,
            compensated=tool not in ("read", FUNCTION) and chance.random() < 0.05,
            rejected=chance.random() < 0.2,
        )
        for number, tool in enumerate(tools)
    ]
    for intent in intents:
        intent.forgotten = not intent.compensated and chance.random() < 0.1
    return intents
