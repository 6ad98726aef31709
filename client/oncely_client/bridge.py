"""`oncely-mcp`: Oncely's MCP server on stdin and stdout, for desktop clients.

Each request and its answer pass as they were written, so no field and no digit is lost.
"""

import argparse
import json
import re
import sys
import threading
from base64 import b64encode
from contextlib import suppress
from typing import Any

import httpx

from oncely_client.address import DEFAULT_URL, authorization, server_url
from oncely_client.errors import Unconfirmed

SAME_KEY = (
    "This call may or may not have been stored. If you call again, use the same tool, key and "
    "arguments. Do not use a new key or another tool."
)
_VERSION = "io.modelcontextprotocol/protocolVersion"
_INTERNAL_ERROR, _PARSE_ERROR = -32603, -32700
# Oncely waits for a read as long as it may take, which is an hour at most.
_TIMEOUT = httpx.Timeout(10, read=3700)


class Bridge:
    def __init__(self, url: str) -> None:
        self._url = url
        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        # No connection is kept, so the bridge outlives a restart of Oncely.
        self._http = httpx.Client(
            headers={**headers, "Authorization": authorization()},
            timeout=_TIMEOUT,
            limits=httpx.Limits(max_keepalive_connections=0),
        )
        self._agreed_version = ""
        self._writing = threading.Lock()

    def serve(self) -> None:
        # A wrong key or address is reported now, in Oncely's words, where a desktop client logs it.
        self._post(b'{"jsonrpc": "2.0", "id": 0, "method": "ping"}', {})
        for line in filter(bytes.strip, sys.stdin.buffer):
            try:
                message = json.loads(line)
            except (ValueError, RecursionError):
                self._write(_reply(None, error={"code": _PARSE_ERROR, "message": "Parse error"}))
                continue
            # Oncely asks nothing of a client, and a call that it has stored is not cancelled.
            if isinstance(message, dict) and "id" in message and "method" in message:
                threading.Thread(target=self._forward, args=(line, message)).start()

    def _forward(self, line: bytes, request: dict[str, Any]) -> None:
        try:
            answer = self._post(line, self._headers(request))
        except Unconfirmed as error:
            if request["method"] == "tools/call":
                told = [{"type": "text", "text": f"{error} {SAME_KEY}"}]
                failure = {"content": told, "isError": True, "resultType": "complete"}
                self._write(_reply(request["id"], result=failure))
            else:
                failure = {"code": _INTERNAL_ERROR, "message": str(error)}
                self._write(_reply(request["id"], error=failure))
            return
        said = json.loads(answer)
        if request["method"] == "initialize" and "result" in said:
            self._agreed_version = said["result"]["protocolVersion"]
        # An error from before the request was read does not name it.
        is_named = said.get("id") == request["id"]
        self._write(answer if is_named else _reply(request["id"], error=said.get("error")))

    def _headers(self, request: dict[str, Any]) -> dict[str, str]:
        """What HTTP wants repeated outside the message."""
        headers = {"MCP-Protocol-Version": self._agreed_version}
        with suppress(LookupError, TypeError):
            headers["MCP-Protocol-Version"] = request["params"]["_meta"][_VERSION]
            headers["Mcp-Method"] = request["method"]
            headers["Mcp-Name"] = request["params"]["name"]
        return {name: _header_value(str(value)) for name, value in headers.items() if value}

    def _post(self, line: bytes, headers: dict[str, str]) -> bytes:
        cause = "it could not be reached, or its answer was lost"
        with suppress(httpx.HTTPError, ValueError, LookupError, TypeError):
            response = self._http.post(self._url, content=line, headers=headers)
            if "jsonrpc" in (said := response.json()):
                return response.content
            cause = f"{said['title'].lower()}. {said['detail']}".removesuffix(".")
        raise Unconfirmed(f"No usable answer from {self._url}: {cause}.")

    def _write(self, message: bytes) -> None:
        with self._writing:
            sys.stdout.buffer.write(message + b"\n")
            sys.stdout.buffer.flush()


def _reply(request_id: Any, **outcome: Any) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": request_id, **outcome}).encode()


def _header_value(text: str) -> str:
    is_plain = re.fullmatch(r"[\w./-]+", text, re.ASCII)
    return text if is_plain else f"=?base64?{b64encode(text.encode(errors='replace')).decode()}?="


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="oncely-mcp",
        description="Serves Oncely's tools over MCP on stdio. The key comes from ONCELY_API_KEY.",
    )
    parser.add_argument("server", nargs="?", help="a name given to `oncely mcp add`")
    parser.add_argument(
        "--url", help=f"Oncely's, or that of /mcp/NAME. Default: ONCELY_URL, or {DEFAULT_URL}"
    )
    parser.add_argument("--plain-names", action="store_true", help="names are always listed so")
    options = parser.parse_args()
    try:
        url = server_url(options.url)
        if not re.search(r"/mcp(/[^/]+)?$", httpx.URL(url).path):
            url += "/mcp"
        Bridge(f"{url}/{options.server}" if options.server else url).serve()
    except (ValueError, httpx.InvalidURL, Unconfirmed) as error:
        sys.exit(f"oncely-mcp: {error}")


if __name__ == "__main__":
    main()
