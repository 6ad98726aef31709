import json

import pytest
from click.testing import CliRunner

from cli.commands.tools import tools
from contracts.models import Tool
from foundation.errors import Refusal
from sandbox import CONTRACTS
from tests.contracts.samples import text


def run(*words):
    result = CliRunner().invoke(tools, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_check_needs_no_credentials_and_no_database(tmp_path):
    (tmp_path / "a.yml").write_text(text())
    assert run("check", tmp_path) == "things.make: valid, unverifiable\n"


def test_apply_stores_all_or_none(tmp_path, transactional_db):
    (tmp_path / "a.yml").write_text(text())
    (tmp_path / "b.yml").write_text(text(name="things.break", effect="boom"))
    with pytest.raises(Refusal, match=r"b\.yml:3: effect"):
        run("apply", tmp_path)
    assert not Tool.objects.exists()

    assert run("apply", tmp_path / "a.yml") == "things.make: version 1 applied, unverifiable\n"
    assert "version 1 unchanged" in run("apply", tmp_path / "a.yml")
    assert run("list").split() == ["things.make", "v1", "write", "unverifiable"]


@pytest.mark.parametrize(("amount", "held"), [(900, False), ("20000", True)])
def test_render_shows_the_request_and_the_approval_decision(amount, held):
    arguments = json.dumps({"charge": "ch_1", "amount": amount})
    shown = json.loads(run("render", CONTRACTS / "payments.refund.yaml", arguments))
    assert shown["summary"] == f"Refund ${int(amount) // 100}.00 of ch_1"
    assert shown["request"]["form"]["amount"] == int(amount)
    assert (shown["guarantee"], shown["approval"]["required"]) == ("keyed", held)
