"""`${file:…}`."""

import os
import shutil
import threading

import pytest

from contracts.format import secret_files
from contracts.format.reach import reach_of
from foundation.errors import Refusal
from tests.secrets.tools import again, bearer, call, document, tokens_heard


@pytest.fixture
def token(world, server, tmp_path):
    path = tmp_path / "the token"
    world.apply(document(server.url, http=bearer(f"${{file:{path}}}")))
    return path


def test_it_is_read_at_each_use_without_its_line_break(world, server, token):
    for content in (b"first\n", b"second\r\n", b"\xef\xbb\xbfthird"):
        token.write_bytes(content)
        call(world)
    assert tokens_heard(server) == ["first", "second", "third"]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.write_text("\n"), "is empty"),
        (lambda path: path.write_text("x" * 70_000), "larger than 64 KiB"),
        (lambda path: path.write_bytes(b"\xff\xfe"), "not UTF-8"),
        (lambda path: path.write_text("a\r\nX-Admin: yes\n"), "line break"),
        (os.mkfifo, "not a plain file"),
    ],
)
def test_an_unfit_file_holds_the_call_until_it_is_mended(world, server, token, make, words):
    make(token)
    op = call(world)
    assert (op.state, op.reason, op.attempt_count) == ("ready", "not_configured", 0)
    assert words in op.detail and "X-Admin" not in op.detail
    token.unlink(missing_ok=True)
    token.write_text("mended")
    assert again(world, op).state == "succeeded" and tokens_heard(server) == ["mended"]


def test_a_job_sends_what_its_claim_read(world, server, token):
    token.write_text("at-the-claim")
    world.submit("things.make", {})
    jobs = world.claim()
    token.write_text("afterwards")
    world.finish(jobs)
    assert tokens_heard(server) == ["at-the-claim"]


def test_reading_while_kubernetes_swaps_the_folder(tmp_path, settings):
    settings.ONCELY_TENANT_REACH = (("acme", str(tmp_path)),)

    def publish(number):
        (tmp_path / f"..{number}").mkdir()
        (tmp_path / f"..{number}" / "token").write_text(f"{number}\n")
        (tmp_path / "..new").symlink_to(f"..{number}")
        (tmp_path / "..new").rename(tmp_path / "..data")
        shutil.rmtree(tmp_path / f"..{number - 1}", ignore_errors=True)

    def read():
        return int(secret_files.read(str(tmp_path / "token"), reach_of("acme")))

    publish(0)
    (tmp_path / "token").symlink_to("..data/token")
    for number in range(1, 100):
        (kubelet := threading.Thread(target=publish, args=(number,))).start()
        while kubelet.is_alive():
            assert read() in (number - 1, number)
        assert read() == number


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"http": bearer("${file:token.txt}")}, "whole/path"),
        ({"http": bearer("${file:${DIR}/token}")}, "whole/path"),
        ({"http": {"cert_file": "${file:/run/secrets/cert}"}}, "is a file's path"),
        ({"http": bearer("${account.TOKEN}")}, "must choose one with `account`"),
        ({"call": {"json": {"key": "${file:/run/secrets/key}"}}}, "only in the connection"),
        ({"account": "a", "call": {"path": "/${account.KEY}"}}, "only in the connection"),
        (
            {"account": "a", "sandbox": {"http": {"base_url": "${account.URL}"}}},
            "a drill has none",
        ),
    ],
)
def test_ordinary_mistakes_are_named(world, changes, words):
    with pytest.raises(Refusal, match=words):
        world.apply(document("https://things.example", **changes))
