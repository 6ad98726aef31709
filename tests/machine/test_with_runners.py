"""The guarantee holds for runners' functions, and fails if a running one is taken for absent."""

import logging

import pytest

from operations.runners import keys, running
from tests.machine import with_runners
from tests.machine.choices import Opening
from tests.machine.judge import FALSE_NO_EFFECT, SECOND_EFFECT, Violation
from tests.machine.test_machine import EXAMPLES, explore  # noqa: F401
from tests.machine.with_runners import SLOW, WithRunners


@pytest.fixture(autouse=True)
def _with_runners(explore, world, monkeypatch):  # noqa: F811
    monkeypatch.setattr("tests.machine.test_machine.Oncely", WithRunners)
    monkeypatch.setattr(logging.getLogger("oncely_client.runner"), "disabled", True)
    keys.add(world.tenant, "refunds")
    world.apply(*with_runners.contracts())
    world.confirm("verified")


def test_the_guarantee_holds(explore, caplog):  # noqa: F811
    explore(EXAMPLES // 3)
    assert [each.getMessage() for each in caplog.records if each.exc_info] == []


def test_it_catches_a_running_function_being_taken_for_absent(explore, monkeypatch):  # noqa: F811
    monkeypatch.setattr(WithRunners, "first_fate", SLOW)
    monkeypatch.setattr(running, "_may_run", lambda *_: False)
    monkeypatch.setattr(running, "hear_of", lambda *_: None)
    with pytest.raises(Violation) as caught:
        explore(200, opening=Opening(("verified",) * 2, pause=9))
    assert caught.value.kind in (SECOND_EFFECT, FALSE_NO_EFFECT)
