"""A mistake that shows makes no second effect, and one that does not is never silent."""

import pytest

from connectors.lookups.list_ends import Signs
from contracts import versions
from reconciliation.checking import Check
from tests.machine import mistaken
from tests.machine.choices import Opening
from tests.machine.judge import FALSE_NO_EFFECT, SECOND_EFFECT, Violation
from tests.machine.test_machine import EXAMPLES, explore  # noqa: F401


@pytest.fixture(autouse=True)
def _mistaken(world, monkeypatch):
    monkeypatch.setattr("tests.machine.test_machine.Oncely", mistaken.Mistaken)
    versions.apply(world.tenant, map(mistaken.contract, mistaken.MISTAKES), "test")
    world.confirm(*mistaken.SHOWN, *mistaken.HIDDEN)


def test_the_guarantee_holds(explore, caplog):  # noqa: F811
    explore(EXAMPLES // 3)
    assert [each.getMessage() for each in caplog.records if each.exc_info] == []
    assert "Incident lookup_distrusted" in caplog.text


def only_a_confirmed_lookup_proves_absence(patch):
    patch.setattr(Check, "_objection", lambda *_: "")
    return SECOND_EFFECT, FALSE_NO_EFFECT


def the_end_of_a_list_must_be_certain(patch):
    patch.setattr("connectors.lookups.pages.signs_in", lambda *_, **__: Signs())
    return SECOND_EFFECT, FALSE_NO_EFFECT


def the_tag_must_show_nowhere(patch):
    patch.setattr("connectors.lookups.near_miss", lambda *_, **__: "")
    return SECOND_EFFECT, FALSE_NO_EFFECT


def a_lookup_is_tested_in_use(patch):
    patch.setattr("reconciliation.spot_checks.can_be_read", lambda *_: False)
    return (mistaken.SILENT,)


def trust_is_withdrawn_backwards(patch):
    patch.setattr("reconciliation.withdrawals._take", lambda *_: [])
    return mistaken.SILENT, FALSE_NO_EFFECT


OPENINGS = {
    only_a_confirmed_lookup_proves_absence: Opening(("blind",), "drop_after"),
    the_end_of_a_list_must_be_certain: Opening(("capped",), "drop_after"),
    the_tag_must_show_nowhere: Opening(("wrong_match",), "drop_after"),
    a_lookup_is_tested_in_use: Opening(("filtered",), "drop_after"),
    trust_is_withdrawn_backwards: Opening(("filtered",) * 6, "drop_after"),
}


@pytest.mark.parametrize("remove", OPENINGS)
def test_it_catches_the_removal_of_a_rule(explore, monkeypatch, remove):  # noqa: F811
    expected = remove(monkeypatch)
    with pytest.raises(Violation) as caught:
        explore(200, opening=OPENINGS[remove])
    assert caught.value.kind in expected
