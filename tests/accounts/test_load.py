"""Many accounts on real processes, with faults and rotations. Full size: TEST_ACCOUNTS=1000."""

import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox.faults import HONEST_FAULTS, Fault
from sandbox.messages import Request
from sandbox.server import Sandbox
from sandbox.tokens import SharedProvider
from tests.accounts.customers import Customers, under_a_wrong_token
from tests.accounts.shops import FOR_SHOPS, TIERS
from tests.support.isolation import ON_POSTGRES
from tests.support.tools import merged, sandbox_contract

ACCOUNTS = int(os.environ.get("TEST_ACCOUNTS", "12"))
# With these left out, every call can succeed.
FINAL = (Fault.PENDING_THEN_FAILED, Fault.DECLINED, Fault.REJECTED)
BRISK = {"first_delay": "100ms", "max_delay": "1s"}
CLOCKS = {
    "retry": {"attempts": 20, **BRISK},
    "reconcile": BRISK,
    "call": {"timeout": "5s" if ACCOUNTS > 100 else "1s"},
    "lookup": {"settle": "2s"},
}
TOOLS = TIERS | {"payments.charge": ("payments.charge", {})}
CONTRACTS = [
    sandbox_contract(base, name=name, marked_by="tag", **merged(FOR_SHOPS, CLOCKS) | changes)
    for name, (base, changes) in TOOLS.items()
]
AT_WORK = ("planned", "ready", "dispatching", "outcome_unknown", "reconciling", "accepted")


def at_rest(api):
    """It asks twice, since an operation may move between two questions."""
    deadline, quiet = time.monotonic() + 600, 0
    while quiet < 2:
        assert time.monotonic() < deadline
        states = (*AT_WORK, "compensation_pending", "compensating")
        is_busy = any(api.read("/operations", state=s, limit=1)["results"] for s in states)
        quiet = 0 if is_busy else quiet + 1
        time.sleep(0.3)


@pytest.mark.timeout(900)
def test_every_request_has_its_own_accounts_token_and_a_rotation_costs_no_call(open_stack):
    provider, chance = SharedProvider(), random.Random(1)
    shops = [f"shop-{number}" for number in range(ACCOUNTS)]
    with (
        Sandbox(provider) as sandbox,
        open_stack("production" if ON_POSTGRES else "embedded", env=sandbox.env) as stack,
        ThreadPoolExecutor(6) as pool,
    ):
        stack.apply(*CONTRACTS)
        agent, admin = stack.agent, stack.add_person("root", "admin")
        stack.start()
        customers = Customers(provider, admin.put)
        list(pool.map(customers.renew, shops))

        def refund(shop, tool, charge):
            return agent.start(tool, {"charge": f"{shop}/{charge}", "amount": 9}, on_behalf_of=shop)

        # An account needs one success, for a new token to show that it is the same customer's.
        tools = chance.choices(list(TIERS), k=ACCOUNTS)
        first = list(pool.map(refund, shops, tools, ["first"] * ACCOUNTS))
        at_rest(agent)

        among = [fault for fault in HONEST_FAULTS if fault not in FINAL]
        provider.faults.at_random(0.3, seed=1, among=among, seconds=0.3)

        def trade(shop, first_id, order):
            for act in order:
                if act == "rotate":
                    customers.renew(shop)
                elif act == "offset":
                    agent.act(f"/operations/{first_id}/compensate")
                else:
                    refund(shop, act, act)

        acts = [[*TIERS, "rotate", *(["offset"] * (n % 4 == 0))] for n in range(ACCOUNTS)]
        list(pool.map(trade, shops, first, [chance.sample(each, len(each)) for each in acts]))
        at_rest(agent)
        operations, logs = agent.listed("/operations", limit=500), stack.logs

    owners = {f"{shop}/{charge}": shop for shop in shops for charge in ("first", *TIERS)}
    assert under_a_wrong_token(provider, owners) == []
    offsets = len(shops[::4])
    endings = Counter((op["state"], op["case"] and op["reason"]) for op in operations)
    assert endings == {("succeeded", None): len(owners), ("compensated", None): offsets}
    for charge, shop in owners.items():
        assert len(provider.ledgers[shop].effects(charge)) == 1
    assert len(provider.ledger.effects()) == len(owners) + offsets
    assert "tok_" not in logs + str(operations)
    faulty = sum(call.fault is not Fault.NONE for call in provider.calls)
    assert faulty and customers.rotations == ACCOUNTS
    print(f"{len(operations)} operations, {len(provider.calls)} requests, {faulty} with a fault")


@pytest.mark.parametrize("wrong", range(5))
def test_the_judge_sees_each_kind_of_request_under_a_wrong_token(wrong):
    provider = SharedProvider()
    tokens = [provider.issue("globex" if number == wrong else "acme") for number in range(5)]
    requests = [
        ("POST", "/v1/refunds?charge=c&amount=1&metadata[operation]=t1"),
        ("GET", "/v1/refunds?charge=c"),
        ("GET", "/v1/refunds/re_000001"),
        ("POST", "/v1/charges?reverses=re_000001&amount=1&metadata[operation]=t2"),
        ("GET", "/v1/charges?metadata[operation]=t2"),
    ]
    for token, (method, url) in zip(tokens, requests, strict=True):
        provider.handle(Request.parse(method, url, {"Authorization": f"Bearer {token}"}))
    assert len(set(under_a_wrong_token(provider, {"c": "acme"}))) == 1
