"""The manual's example, as written, against the fake Slack."""

import re
import shlex
from pathlib import Path

from click.testing import CliRunner

from cli.main import main
from tenants.authentication import authenticate_key
from tests.providers.fakes import slack
from tests.support.processes import ROOT


def test_ten_lines_give_a_customer_their_own_slack_token(world, tmp_path, monkeypatch):
    example = re.search(r"```sh\n(.*?)```", (ROOT / "docs/accounts.md").read_text(), re.S)[1]
    assert len(example.splitlines()) <= 10
    monkeypatch.chdir(tmp_path)
    with slack.Slack() as fake:
        monkeypatch.setenv("SLACK_API_URL", fake.url)
        parts = r"^oncely (.*?)$|^cat > (\S+) <<'END'\n(.*?)^END$"
        for command, path, text in re.findall(parts, example, re.S | re.M):
            if path:
                Path(path).write_text(text)
            else:
                run = CliRunner().invoke(main, shlex.split(command), input=slack.TOKEN)
                assert run.exit_code == 0, run.output
        agent = authenticate_key(run.stdout.strip())
        op = world.submit(
            "slack.post_message", {"channel": slack.CHANNEL, "text": "Hi"}, agent=agent
        )
        world.settle()
    assert (world.get(op).state, op.account) == ("succeeded", "acme")
    assert [message["text"] for message in fake.messages] == ["Hi"]
