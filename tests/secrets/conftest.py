import pytest

from connectors.http import oauth
from tests.http.scripted import Scripted


@pytest.fixture
def server():
    with Scripted() as scripted:
        yield scripted


@pytest.fixture
def restart(monkeypatch):
    """Forgets the tokens that this process holds, as another worker would never have had them."""

    def forget():
        oauth._tokens.clear()
        oauth._seen.clear()

    forget()
    return forget
