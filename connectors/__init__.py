"""Dealing with providers: sending (`provider`), `lookups`, `reads`, `webhooks` and transports."""

from contracts.format import transports

for _name in ("http", "mcp", "smtp", "aws", "python", "runner"):
    transports.register(_name, f"connectors.{_name}:transport")
