"""The `smtp` section, and opening a connection by it."""

import smtplib
import ssl
from email.headerregistry import Address

from connectors.smtp.message import parse_address
from contracts.format.base import Section
from contracts.format.environment import FilePath, NotConfigured, Secret, Setting

DEFAULT_PORTS = {"starttls": 587, "tls": 465, "none": 25}


class MailServer(Section):
    host: Setting
    port: Setting = Setting("")
    """By default 587, 465 or 25, according to `security`."""
    security: Setting = Setting("starttls")
    """`starttls`, `tls` or `none`. A server that offers less gets no mail and no password."""
    sender: Setting
    """The From address. Arguments cannot change it."""
    username: Setting = Setting("")
    password: Secret | None = None
    ca_file: FilePath = FilePath("")
    """Certificates to trust in place of the system's."""

    def endpoint(self) -> tuple[str, str, int]:
        """The security mode, host and port."""
        security = self.security.resolve().lower()
        if security not in DEFAULT_PORTS:
            raise NotConfigured(f"smtp.security ({self.security}) must be starttls, tls or none.")
        port = self.port.resolve() or str(DEFAULT_PORTS[security])
        if not port.isdecimal() or not 0 < int(port) < 65536:
            raise NotConfigured(f"smtp.port ({self.port}) must be a port number.")
        return security, self.host.resolve(), int(port)

    def sender_address(self) -> Address:
        try:
            return parse_address(self.sender.resolve())
        except ValueError as error:
            raise NotConfigured(f"smtp.sender ({self.sender}) {error}.") from None

    def connect(self, timeout: float) -> smtplib.SMTP:
        security, host, port = self.endpoint()
        # Without a name of its own, smtplib asks DNS for one on every connection.
        name = self.sender_address().domain
        if security == "tls":
            return smtplib.SMTP_SSL(host, port, name, timeout=timeout, context=self._tls())
        return smtplib.SMTP(host, port, name, timeout=timeout)

    def sign_in(self, client: smtplib.SMTP) -> None:
        if self.endpoint()[0] == "starttls":
            client.starttls(context=self._tls())
        client.ehlo_or_helo_if_needed()
        if username := self.username.resolve():
            client.login(username, self.password.resolve() if self.password else "")

    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.ca_file.resolve() or None)
