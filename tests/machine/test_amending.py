"""The guarantee holds while people amend calls, and what was last approved is what is sent."""

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import invariant, precondition, rule

from approvals import amending
from approvals.models import Approval
from operations.models import Operation
from tests.machine import tools
from tests.machine.choices import FAIR, FORECASTS, STALLS, WHICH, crashes
from tests.machine.judge import Violation
from tests.machine.machine import Oncely
from tests.machine.test_machine import EXAMPLES, explore  # noqa: F401
from tests.support.tools import sandbox_contract

ANOTHER_AMOUNT = "An effect with another amount than the one on record"
EDITABLE = tools.CLOCKS | {"marked_by": "tag", "approval": {"editable": ["amount"]}}


class Amending(Oncely):
    # Over all examples, to show that amended calls were reached and sent.
    effects_seen = 0

    def __init__(self, *given):
        super().__init__(*given)
        self.amounts = {}

    @rule(which=WHICH, amount=st.integers(20_001, 20_009), crash=crashes(1))
    def agent_asks_for_much_and_it_is_amended(self, which, amount, crash):
        request = self.requests[which % len(self.requests)]
        arguments = {"charge": f"ch_{len(self.requests)}", "amount": tools.NEEDS_APPROVAL}
        self.requests.append(
            request.model_copy(update={"arguments": arguments, "expires_at": None})
        )
        self.agent_asks_again(-1, None)
        self.the_guarantee_holds()
        self.approver_amends(-1, amount, crash)

    @precondition(lambda self: any(op.approval_id for op in self.operations))
    @rule(which=WHICH, amount=st.integers(20_001, 20_009), crash=crashes(1))
    def approver_amends(self, which, amount, crash):
        held = [op for op in self.operations if op.approval_id]
        op = held[which % len(held)]
        approval = Approval.objects.get(pk=op.approval_id)
        with self._request(crash):
            amending.amend(self.amender, approval.pk, approval.digest, {"amount": amount})
        # After a crash it may or may not have been committed.
        if Operation.objects.get(pk=op.id).amount != op.amount:
            self.amounts[op.tag] = amount
            self.judge.approved.discard(op.id)

    @precondition(lambda self: self.amounts)
    @rule(which=WHICH, weather=FORECASTS, stall=STALLS, too_late=st.booleans())
    def second_person_approves(self, which, weather, stall, too_late):
        held = [op for op in self.operations if op.approval_id]
        amended = [at for at, op in enumerate(held) if op.tag in self.amounts]
        self.approver_decides(at := amended[which % len(amended)], "approve")
        self.worker_takes_a_turn(0, 0, weather, stall, None)
        if too_late:
            self.the_guarantee_holds()
            self.approver_amends(at, 30_000, None)

    @invariant()
    def what_was_amended_is_what_is_sent(self):
        for tag, amount in self.amounts.items():
            for effect in self.provider.ledger.effects(tag):
                Amending.effects_seen += 1
                if effect.fields["amount"] != amount:
                    raise Violation(ANOTHER_AMOUNT, tag)


@pytest.fixture(autouse=True)
def _amending(world, explore, monkeypatch):  # noqa: F811
    for name, (base, changes) in tools.TOOLS.items():
        if name in tools.REFUNDS:
            world.apply(sandbox_contract(base, name=name, **EDITABLE | changes))
    world.confirm("verified", "keyed")
    monkeypatch.setattr(Amending, "amender", world.add_person("amender", "approver"), raising=False)
    monkeypatch.setattr(Amending, "effects_seen", 0)
    monkeypatch.setattr("tests.machine.test_machine.Oncely", Amending)


def test_the_guarantee_holds(explore, caplog):  # noqa: F811
    explore(EXAMPLES // 3)
    assert [each.getMessage() for each in caplog.records if each.exc_info] == []
    assert Amending.effects_seen


def test_it_catches_amending_what_may_have_been_sent(explore, monkeypatch):  # noqa: F811
    obstacle = amending.obstacle

    def lenient(op, approval):
        return None if op.attempt_count and approval.is_live else obstacle(op, approval)

    def amend_too_late(machine):
        machine.agent_asks_for_much_and_it_is_amended(0, 20_001, None)
        machine.the_guarantee_holds()
        machine.second_person_approves(-1, FAIR, None, too_late=True)
        machine.what_was_amended_is_what_is_sent()

    monkeypatch.setattr(amending, "obstacle", lenient)
    # So that it does not take luck to get there.
    monkeypatch.setattr(Amending, "everything_settles_or_has_a_case", amend_too_late)
    with pytest.raises(Violation) as caught:
        explore(20)
    assert caught.value.kind == ANOTHER_AMOUNT
