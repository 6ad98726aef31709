"""A runner's requests to Oncely."""

import os
from collections.abc import Mapping
from typing import Any

import httpx

from oncely_client import digits
from oncely_client.address import server_url
from oncely_client.errors import OncelyError, Refused, refusal
from oncely_client.runner.hints import plain

_TIMEOUT_SECONDS = 10.0
_TOO_LARGE = 413


class Away(OncelyError):
    """No usable answer came. Every request of a runner is safe to repeat."""


class Link:
    def __init__(self, url: str | None, key: str | None) -> None:
        key = (key or os.environ.get("ONCELY_RUNNER_KEY", "")).strip()
        if not (key and key.isascii() and key.isprintable()):
            raise ValueError("Set ONCELY_RUNNER_KEY to the key that `oncely runner add` printed.")
        self.url = server_url(url)
        self._http = httpx.Client(
            base_url=f"{self.url}/api/v1/runner/",
            headers={"Authorization": f"Bearer {key}", "Content-Type": "application/json"},
            limits=httpx.Limits(max_connections=None, keepalive_expiry=5),
        )

    def post(self, route: str, body: Mapping[str, Any], wait: float = 0) -> Any:
        """Raises Away, or Refused."""
        try:
            response = self._http.post(
                route,
                content=digits.dumps(body, default=plain),
                headers={"Prefer": f"wait={wait:.3f}"} if wait else {},
                timeout=_TIMEOUT_SECONDS + wait,
            )
            status, kind = response.status_code, response.headers.get("Content-Type", "")
            if response.is_success and kind.startswith("application/json"):
                return digits.loads(response.content)
            is_final = response.is_client_error and status not in (408, 429)
            if is_final and kind.startswith("application/problem+json"):
                raise refusal(response.json())
        except (httpx.RequestError, ValueError, KeyError) as error:
            raise Away(f"Oncely at {self.url} does not answer ({error!r})") from None
        if status == _TOO_LARGE:
            raise Refused({"status": status, "code": "too_large", "detail": "A proxy refused it."})
        raise Away(f"Oncely at {self.url} answers with HTTP {status}")

    def close(self) -> None:
        self._http.close()
