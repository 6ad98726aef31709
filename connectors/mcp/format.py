"""The `mcp` section, and the keys of a request."""

import json
import shlex
from functools import cached_property
from hashlib import sha256
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from contracts.format.base import MappingTemplate, Section
from contracts.format.environment import (
    Address,
    MaybeSecret,
    NamedSettings,
    Setting,
)
from foundation import exact_json


def _words(command: Any) -> Any:
    return shlex.split(command) if isinstance(command, str) else command


_MEANING = ("title", "description", "inputSchema", "outputSchema", "annotations")
_SETS = ("enum", "required", "type")
SERVER_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}"


def _in_order(value: Any, keyword: str = "") -> Any:
    """A server that builds these lists from a set gives another order each time that it starts."""
    if isinstance(value, dict):
        return {name: _in_order(member, name) for name, member in value.items()}
    if not isinstance(value, list):
        return value
    members = [_in_order(member) for member in value]
    return sorted(members, key=exact_json.canonical) if keyword in _SETS else members


def _named(definition: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(definition.get("name"), str) or "inputSchema" not in definition:
        raise ValueError("needs the tool's `name` and `inputSchema`")
    return definition


class Served(Section):
    """Written by `oncely mcp add`. The result is the server's whole answer."""

    server: Annotated[str, Field(pattern=f"^{SERVER_NAME}$")]
    """The tool is served at /mcp/SERVER."""
    definition: Annotated[dict[str, Any], AfterValidator(_named)]
    """The tool as the server listed it. While the server lists another, no call is sent."""
    instructions: str = ""
    """What the server tells a model about all its tools."""
    idempotent: bool = False
    """`duplicates: false` then covers only the repeat of a call in doubt."""
    unaccepted: bool = False
    """It changed after the server was first added, and nobody has accepted that yet."""
    digest: str = ""
    """Of the rest of the contract as it was written, so that an edit shows."""

    def differences(self, definition: dict[str, Any]) -> list[str]:
        """The parts of the definition that say what the tool does, and are not the same there."""
        texts = [
            {part: exact_json.canonical(_in_order(each.get(part))) for part in _MEANING}
            for each in (self.definition, definition)
        ]
        return [part for part in _MEANING if texts[0][part] != texts[1][part]]


class McpServer(Section):
    command: Annotated[tuple[MaybeSecret, ...], BeforeValidator(_words)] = ()
    """The program and its arguments. It is started with no shell, and kept running."""
    env: NamedSettings = {}
    """The program's environment, beside HOME, PATH and the like. It inherits nothing else."""
    cwd: Setting = Setting("")
    url: Address = Address("")
    """A streamable HTTP endpoint, in place of `command`."""
    headers: NamedSettings = {}
    served: Served | None = None

    @cached_property
    def as_written(self) -> str:
        """A digest. The tools that have the same one share a session."""
        name = self.served and self.served.server
        written = [name, self.command, self.env, self.cwd, self.url, self.headers]
        return sha256(json.dumps(written, sort_keys=True).encode()).hexdigest()

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either `command` or `url`")
        if self.command and self.headers:
            raise ValueError("`headers` go with `url`; a `command` takes `env`")
        if self.url and (self.env or self.cwd):
            raise ValueError("`env` and `cwd` go with `command`; a `url` takes `headers`")
        return self


class ToolCall(Section):
    tool: Annotated[str, Field(min_length=1)]
    """The tool's name at the server."""
    arguments: MappingTemplate | None = None
