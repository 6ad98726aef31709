"""A day's work, played through the real engine against the sandbox, for the README's pictures."""

import math
import random
from dataclasses import dataclass
from datetime import timedelta

from assurance.overview import counting
from operations import pauses
from operations.models import Operation
from recovery.cases import actions, claims
from recovery.compensation import offsets
from recovery.workflows import starting
from recovery.workflows.requests import WorkflowRequest
from tenants.models import Principal

REFUND, GATEWAY, LEGACY = "payments.refund", "gateway.refund", "bank.refund"
_EDITABLE = {"approval": {"editable": ["amount"]}}
_DASHBOARD = {"dashboard": "https://payments.example/search?q={{ operation.id }}"}


@dataclass
class Scene:
    person: Principal
    recovered: Operation
    in_review: Operation
    held: Operation
    workflow_id: object


def play(world) -> Scene:
    """Starts a day before now, and ends at the present."""
    world.ahead = -timedelta(hours=23)
    chance = random.Random(5)
    for base, name, changes in (
        ("payments.refund", REFUND, {"duplicates": {"same": ["charge", "amount"]}, **_EDITABLE}),
        ("payments.refund_verified", GATEWAY, {"reconcile": {"deadline": "5m"}}),
        ("payments.refund_unverifiable", LEGACY, {"recovery": _DASHBOARD}),
    ):
        world.tool(base, name=name, **changes)
    for base in ("payments.charge", "payments.payout"):
        world.tool(base)
    agent = world.add_agent("support-agent")
    first = world.add_person("operator-1", "operator", "approver", "auditor")
    second = world.add_person("operator-2", "operator")

    def refund(tool=REFUND, *faults, amount=None, repeats=0, **fields):
        charge = f"ch_{chance.getrandbits(32):08x}"
        world.faults.add(*faults, on=charge)
        arguments = {"charge": charge, "amount": amount or chance.randrange(5, 99) * 100}
        for _ in range(1 + repeats):
            op = world.submit(tool, arguments, key=charge, agent=agent, **fields)
        return op

    def until(minutes_ago):
        world.settle()
        world.ahead = max(world.ahead, -timedelta(minutes=minutes_ago))

    for hour in range(23):
        for _ in range(round(13 + 8 * math.sin(hour / 3.2 - 1.5)) + chance.randrange(4)):
            faults = chance.choices([(), ("drop_after",), ("declined",)], [88, 6, 6])[0]
            op = refund(REFUND, *faults, repeats=chance.choices([0, 1, 2], [90, 7, 3])[0])
        world.settle()
        if hour % 6 == 3 and world.get(op).state == "succeeded":
            offsets.compensate(first, op.pk)
        if hour == 17:
            refund(LEGACY, "error_after", amount=4200)
        if hour == 21:
            world.faults.add("lookup_error", times=None)
            for _ in range(9):
                refund(GATEWAY, chance.choice(["drop_after", "drop_before"]))
            world.settle()
            world.faults.clear()
            for op in Operation.objects.filter(tool__name=GATEWAY):
                world.faults.add("lookup_error", on=op.arguments["charge"], times=None)
        until((22 - hour) * 60 or 25)

    in_review = refund(
        LEGACY,
        "drop_after",
        amount=8900,
        intent="Refund order 1042: the parcel arrived damaged.",
        run_id="run_7f3a91",
    )
    until(0)
    recovered = refund(REFUND, "drop_after", amount=6450, repeats=1, run_id="run_c20e44")
    world.faults.add("rejected", on="ch_closed")
    steps = [
        {"name": "refund", "tool": REFUND, "arguments": {"charge": "ch_old", "amount": 3000}},
        {"name": "goodwill", "tool": REFUND, "arguments": {"charge": "ch_closed", "amount": 500}},
        {"name": "payout", "tool": "payments.payout", "arguments": {"recipients": ["acct_1"]}},
    ]
    workflow, _ = starting.submit(agent, "workflow-1", WorkflowRequest(steps=steps))
    held = refund(amount=24900, intent="Refund order 1077: it was charged twice.")
    refund(amount=15000)
    world.settle()
    payout = world.tenant.tools.get(name="payments.payout")
    pauses.pause(second.label, world.tenant, payout, "Bank maintenance until the evening")
    case_id = world.get(in_review).case_id
    claims.claim(first, case_id)
    actions.add_note(second, case_id, "The bank reported a network fault at about this time.")
    counting.catch_up()
    return Scene(first, recovered, world.get(in_review), world.get(held), workflow.pk)
