import pytest

from tests.statements.office import Office


@pytest.fixture
def office(world):
    return Office(world)
