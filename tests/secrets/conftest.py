import os

import pytest

from connectors.http import oauth
from tests.http.scripted import Scripted


@pytest.fixture(autouse=True)
def no_aws_identity(monkeypatch):
    """Should a refusal fail, boto3 still finds nothing of this host's, and asks nobody."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)


@pytest.fixture
def server():
    with Scripted() as scripted:
        yield scripted


@pytest.fixture
def restart():
    """Forgets the tokens that this process holds, as another worker would never have had them."""

    def forget():
        oauth._tokens.clear()
        oauth._seen.clear()

    forget()
    return forget
