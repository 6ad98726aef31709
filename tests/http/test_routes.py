"""Forward proxies and certificates."""

import shutil
import socket
import ssl
import time

import pytest

from connectors.http.network import Message, Route, round_trip, route_of
from connectors.http.urls import parse_url
from connectors.transport import Exchange, NothingWritten
from tests.contracts.samples import contract
from tests.http.scripted import Scripted, hang_up_after, reply, send
from tests.http.test_wire import self_signed
from tests.support.processes import Process, free_port, listening

UNSENT = ("retry", "unreachable")


@pytest.fixture(scope="module")
def tinyproxy(tmp_path_factory):
    if not shutil.which("tinyproxy"):
        pytest.skip("tinyproxy is not installed")
    folder, port = tmp_path_factory.mktemp("proxy"), free_port()
    (folder / "conf").write_text(f"Port {port}\nListen 127.0.0.1\nBasicAuth me opensesame\n")
    command = ["tinyproxy", "-d", "-c", "conf"]
    with Process("tinyproxy", command, folder, ready=lambda: listening(port)) as process:
        process.url = f"http://me:opensesame@127.0.0.1:{port}"
        yield process


@pytest.fixture
def secure(tmp_path):
    with Scripted(tls=self_signed(tmp_path / "ca.pem")) as server:
        server.http = {"base_url": server.url, "ca_file": str(tmp_path / "ca.pem")}
        yield server


@pytest.fixture
def through(tinyproxy, monkeypatch):
    monkeypatch.setenv("PROXY", tinyproxy.url)
    return lambda http, call=None, **more: contract(call, http=http | {"proxy": "${PROXY}"}, **more)


def test_a_plain_call_goes_through_the_proxy(server, through):
    assert send(through({"base_url": server.url}), {"name": "n"}).outcome == "succeeded"
    (heard,) = server.heard
    assert "tinyproxy" in heard.headers["Via"]
    assert (heard.target, heard.body) == ("/things", b'{"name":"n"}')


def test_a_tls_call_goes_through_a_tunnel_that_a_read_reuses(secure, through, tinyproxy):
    tool = through(secure.http, effect="read")
    assert [send(tool).outcome for _ in range(2)] == ["succeeded"] * 2
    assert len({heard.connection for heard in secure.heard}) == 1
    assert secure.heard[0].headers["Proxy-Authorization"] is None
    assert f"CONNECT {secure.url.removeprefix('https://')}" in tinyproxy.log


@pytest.mark.parametrize(("scheme", "outcome"), [("https", "retry"), ("http", "unknown")])
def test_a_proxys_own_error_is_unsent_only_before_a_tunnel(through, scheme, outcome):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        url = f"{scheme}://127.0.0.1:{unlistening.getsockname()[1]}"
        assert send(through({"base_url": url})).outcome == outcome


def test_a_proxy_that_wants_credentials_passed_nothing_on(server, secure, through, monkeypatch):
    tools = [through({"base_url": server.url}), through(secure.http)]
    address = route_of(tools[0].connection, parse_url(server.url)).proxy.authority
    monkeypatch.setenv("PROXY", address)
    for answer in map(send, tools):
        assert (answer.outcome, answer.cause) == UNSENT
        assert "407" in answer.detail
    assert server.heard == secure.heard == []


def test_the_proxys_password_is_scrubbed_from_an_error_page(server, through):
    server.script(reply(b"Proxy-Authorization: Basic bWU6b3BlbnNlc2FtZQ== (opensesame)", 502))
    answer = send(through({"base_url": server.url}))
    assert answer.body == "Proxy-Authorization: Basic [redacted] ([redacted])"


def test_a_403_that_may_be_the_proxys_is_no_verdict(server, through):
    server.script(reply({}, 403))
    assert send(through({"base_url": server.url})).outcome == "unknown"


def test_in_a_tunnel_a_lost_or_dripping_answer_is_unknown(secure, through):
    def drip(connection):
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
        while True:
            connection.sendall(b"a")
            time.sleep(0.05)

    secure.script(hang_up_after(b""), drip)
    answers = [send(through(secure.http, {"timeout": timeout})) for timeout in ("20s", "1s")]
    assert [(answer.outcome, answer.cause) for answer in answers] == [
        ("unknown", "connection_lost"),
        ("unknown", "timeout"),
    ]


@pytest.mark.parametrize(
    ("url", "proxy"),
    [
        ("https://api.example", "http://tls.example:3128"),
        ("http://api.example", "http://plain.example:8080"),
        ("https://api.inside.example", None),
        ("https://localhost:8000", None),
        ("http://127.0.0.1", None),
    ],
)
def test_the_usual_variables_choose_the_proxy(monkeypatch, url, proxy):
    monkeypatch.setenv("https_proxy", "http://tls.example:3128/")
    monkeypatch.setenv("http_proxy", "plain.example:8080")
    monkeypatch.setenv("no_proxy", "other.example, .inside.example")
    chosen = route_of(contract().connection, parse_url(url)).proxy
    assert (chosen and chosen.origin) == proxy


@pytest.mark.parametrize("proxy", ["socks5://me:opensesame@127.0.0.1:1", "https://127.0.0.1:1"])
def test_a_proxy_that_cannot_be_used_is_not_bypassed(server, monkeypatch, proxy):
    monkeypatch.setenv("PROXY", proxy)
    answer = send(contract(http={"base_url": server.url, "proxy": "${PROXY}"}))
    assert (answer.outcome, answer.cause, server.heard) == ("retry", "not_sent", [])
    assert "opensesame" not in answer.detail


def test_an_address_that_is_not_admitted_is_not_connected_to(server):
    deadline = time.monotonic() + 60
    terms = Exchange(request={}, send_by=deadline, deadline=deadline)
    with pytest.raises(NothingWritten, match="allowed"):
        round_trip(
            parse_url(server.url), Route(admits=lambda _: False), Message("GET", "/", {}), terms
        )
    assert server.heard == []


class Demanding(Scripted):
    """Its TLS settings can change, and it closes in good order after a failed handshake."""

    def __init__(self, tls):
        self.tls = tls
        super().__init__()
        self.url = self.url.replace("http", "https")

    def finish_request(self, request, address):
        try:
            wrapped = self.tls.wrap_socket(request.dup(), server_side=True)
        except ssl.SSLError:
            while request.recv(4096):
                pass
        else:
            with wrapped:
                super().finish_request(wrapped, address)


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=str)
def test_a_client_certificate_is_shown_and_a_refused_one_wrote_nothing(tmp_path, version):
    ca, ours, accepted = (tmp_path / f"{name}.pem" for name in ("ca", "ours", "accepted"))
    tls = self_signed(ca)
    self_signed(accepted)
    tls.load_verify_locations(accepted)
    tls.verify_mode, tls.maximum_version = ssl.CERT_REQUIRED, version
    with Demanding(tls) as server:
        http = {"base_url": server.url, "ca_file": str(ca)}
        tool = contract(http=http | {"cert_file": str(ours), "key_file": str(ours)})
        missing = send(tool)
        assert (missing.outcome, missing.cause) == ("retry", "not_sent")
        refused = [send(contract(http=http))]
        self_signed(ours)
        refused.append(send(tool))
        assert [(answer.outcome, answer.cause) for answer in refused] == [UNSENT] * 2
        assert server.heard == []

        shutil.copy(accepted, ours)
        assert send(tool).outcome == "succeeded"


@pytest.mark.parametrize("effect", ["write", "read"])
def test_a_renewed_authority_is_trusted_by_the_next_call(tmp_path, effect):
    ca = tmp_path / "ca.pem"
    with Demanding(self_signed(ca)) as server:
        server.script(reply({"id": "t1"}, connection="close"))
        tool = contract(http={"base_url": server.url, "ca_file": str(ca)}, effect=effect)
        assert send(tool).outcome == "succeeded"
        server.tls = self_signed(tmp_path / "next.pem")
        assert send(tool).outcome == "retry"
        shutil.copy(tmp_path / "next.pem", ca)
        assert send(tool).outcome == "succeeded"
