"""The web application: the routes for programs, MCP, and the console."""

import os
from importlib import import_module
from typing import Any

from a2wsgi import WSGIMiddleware
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")

# These are asked by address, so no host name is checked.
_PROBES = ("/healthz", "/readyz", "/metrics")
_CONSOLE_THREADS = 4
# Enough for any page or static file, so that a client which reads slowly holds no thread.
_UNSENT_PIECES = 1024
_wsgi: Any = get_wsgi_application()
_console: Any = WSGIMiddleware(_wsgi, _CONSOLE_THREADS, _UNSENT_PIECES)

from api import bodies  # noqa: E402
from api.asgi import Api  # noqa: E402
from api.threads import in_thread  # noqa: E402

_api = Api()


async def application(scope: Any, receive: Any, send: Any) -> None:
    if scope["type"] != "http" or (body := await bodies.whole_body(scope, receive, send)) is None:
        return
    path = scope["path"]
    if path.startswith(("/api/v1/", "/webhooks/")) or path in _PROBES:
        await bodies.respond(send, await _api.answer(scope, body))
    elif path == "/mcp" or path.startswith("/mcp/"):
        # The SDK is slow to load and large, and many deployments never use it.
        mcp = await in_thread(import_module, "api.mcp.endpoint")
        await mcp.application(scope, bodies.replaying(body, receive), send)
    else:
        await _console(scope, bodies.replaying(body, receive), send)
