import pytest

from sandbox.server import Sandbox
from sandbox.tokens import SharedProvider
from tests.accounts.shops import Shops


@pytest.fixture
def sandbox(monkeypatch):
    with Sandbox(SharedProvider()) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def shops(world):
    return Shops(world)
