import re
import smtplib
import socket
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from html import escape

from connectors.handover import Handover
from connectors.smtp import message
from connectors.smtp.server import MailServer
from connectors.transport import Exchange, Request, Transport
from contracts.answers import Cause, Outcome
from contracts.format import Contract
from contracts.format.base import Location, Section, Template, TextTemplate
from contracts.responses import Response
from contracts.templates import Scope, TemplateFailure

START_MAIL_INPUT = 354
AUTHENTICATION_CODES = (530, 534, 535, 538)


class Mail(Section):
    to: Template | None = None
    """An address or a list of them, as are `cc`, `bcc` and `reply_to`."""
    cc: Template | None = None
    bcc: Template | None = None
    reply_to: Template | None = None
    subject: TextTemplate
    text: TextTemplate
    html: TextTemplate | None = None
    """An alternative to `text`. Values in it are escaped."""


class SmtpTransport(Transport[MailServer, Mail]):
    connection_model = MailServer
    request_model = Mail
    connects_slowly = True

    def destination(self, connection: MailServer) -> str:
        security, host, port = connection.endpoint()
        scheme = {"starttls": "smtp+starttls", "tls": "smtps", "none": "smtp"}[security]
        return f"{scheme}://{host}:{port} from {connection.sender_address().addr_spec}"

    def render(self, section: Mail, scope: Scope) -> Request:
        request = super().render(section, scope)
        if section.html:
            request["html"] = section.html.render_escaped(scope, escape)
        try:
            return message.checked(request)
        except ValueError as error:
            raise TemplateFailure(str(error)) from None

    def check(self, contract: Contract) -> Iterator[tuple[Location, str]]:
        for key in ("idempotency", "lookup", "status", "statement", "precondition"):
            if getattr(contract, key):
                yield (key,), "SMTP can only send: it has no keys, and nothing can be read back"
        if contract.effect == "read":
            yield ("effect",), "sending mail is an effect, and a read would be repeated freely"

    def exchange(self, connection: MailServer, exchange: Exchange) -> Response:
        return Handover(exchange).run(partial(_converse, connection))


def _converse(server: MailServer, handover: Handover) -> None:
    with server.connect(handover.exchange.seconds_left()) as client:
        handover.abort = partial(_hang_up, client)
        try:
            server.sign_in(client)
            handover.deliver(_transact(server, client, handover))
        except smtplib.SMTPResponseException as error:
            # smtplib also makes up a 500 of its own, for a reply that it cannot read.
            if handover.begun:
                raise
            handover.deliver(_refusal(error.smtp_code, error.smtp_error))


def _transact(server: MailServer, client: smtplib.SMTP, handover: Handover) -> Response:
    """Not `sendmail`, whose errors do not tell whether the message had been written."""
    request, sender = handover.exchange.request, server.sender_address()
    message_id = f"<{handover.exchange.operation_id}@{sender.domain}>"
    content = message.compose(request, sender, message_id, handover.exchange.operation_id)

    code, reply = client.mail(sender.addr_spec)
    if code // 100 != 2:
        return _refusal(code, reply)
    accepted, refused = [], {}
    for recipient in message.recipients(request):
        code, reply = client.rcpt(recipient)
        if code // 100 == 2:
            accepted.append(recipient)
        elif code // 100 == 5:
            refused[recipient] = f"{code} {_text(reply)}"
        else:
            # Waiting can still reach everyone. Sending now would leave this one out for good.
            return _refusal(code, reply)
    if not accepted:
        return _refusal(code, reply)
    code, reply = client.docmd("DATA")
    if code != START_MAIL_INPUT:
        return _refusal(code, reply)

    handover.begin()
    client.send(re.sub(rb"(?m)^\.", b"..", content) + b".\r\n")
    code, reply = client.getreply()
    if code // 100 in (4, 5):
        return _refusal(code, reply)
    if code // 100 != 2:
        return Response(outcome=Outcome.UNKNOWN, cause=Cause.UNREADABLE, text=_text(reply))
    receipt = {"message_id": message_id, "accepted": accepted, "refused": refused}
    return Response(
        outcome=Outcome.PARTIAL if refused else Outcome.SUCCEEDED,
        status=code,
        json={**receipt, "reply": _text(reply)},
        parts={"done": accepted, "not_done": list(refused)},
    )


def _refusal(code: int, reply: bytes | str) -> Response:
    """The server did not take the message: for good if the code is 5xx, else for now."""
    if code // 100 != 5:
        outcome, cause = Outcome.RETRY, Cause.SERVER_ERROR
    elif code in AUTHENTICATION_CODES:
        outcome, cause = Outcome.FAILED, Cause.UNAUTHORIZED
    else:
        outcome, cause = Outcome.FAILED, Cause.REJECTED
    return Response(outcome=outcome, cause=cause, status=code, text=_text(reply))


def _text(reply: bytes | str) -> str:
    return reply if isinstance(reply, str) else reply.decode(errors="replace")


def _hang_up(client: smtplib.SMTP) -> None:
    if connection := client.sock:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
