import pytest

from tests.runners.remote import Books, Fleet


@pytest.fixture
def fleet(world, monkeypatch):
    with Fleet(world, monkeypatch) as made:
        yield made


@pytest.fixture
def books():
    return Books()
