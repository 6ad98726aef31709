"""The contract under which a server's tool is served as it is."""

import re
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from connectors.drafts.draft import MALFORMED, Undraftable
from connectors.drafts.schemas import Schemas
from contracts.format import Contract
from contracts.loading.validation import Invalid, build, validate
from contracts.spelling import dotted
from foundation import exact_json
from foundation.errors import INVALID_REQUEST, Refusal
from tenants.names import covers

ANY_ARGUMENTS = {"type": "object", "additionalProperties": True}
_CAREFUL = {"effect": "write", "approval": {"when": True}}
_EVERY_TYPE = ["array", "boolean", "null", "number", "object", "string"]
_LONGEST_NAME = 128


@dataclass(frozen=True)
class Terms:
    """What an administrator asked for in adding a server."""

    server: str
    connection: dict[str, Any]
    timeout: str = "60s"
    trusts_annotations: bool = False
    # Globs over the server's own names, of tools that need no approval.
    allowed: tuple[str, ...] = ()
    # Whether a call is made with the account of whom it is for.
    by_account: bool = False
    # Globs, of tools whose identical calls are meant.
    repeatable: tuple[str, ...] = ()

    def name_of(self, definition: dict[str, Any]) -> str:
        name = f"{self.server}.{definition['name']}"
        usable = re.sub(r"[^A-Za-z0-9_.-]", "_", name)[:_LONGEST_NAME]
        digest = sha256(name.encode()).hexdigest()[:8]
        return name if usable == name else f"{usable[: _LONGEST_NAME - 9]}_{digest}"

    def contract(
        self, definition: dict[str, Any], instructions: str, *, is_accepted: bool = True
    ) -> Contract:
        """Until it is accepted, a tool is a write that needs approval, whatever the terms."""
        policy = self._policy(definition)
        served: dict[str, Any] = {"server": self.server, "definition": definition}
        if instructions:
            served["instructions"] = instructions
        if not is_accepted and policy != _CAREFUL:
            effect = "destructive" if policy["effect"] == "destructive" else "write"
            policy, served["unaccepted"] = _CAREFUL | {"effect": effect}, True
        if "duplicates" in policy and not covers(self.repeatable, definition["name"]):
            served["idempotent"] = True
        document = {
            "name": self.name_of(definition),
            "description": definition.get("description") or "",
            **policy,
            **({"account": "{{ operation.on_behalf_of }}"} if self.by_account else {}),
            "mcp": {**self.connection, "served": served},
            "call": {
                "tool": definition["name"],
                "arguments": "{{ args }}",
                "timeout": self.timeout,
            },
            # A model is waiting, and there is no lookup that would need time.
            "reconcile": {"first_delay": "20ms"},
        }
        document = _validated(document, definition["inputSchema"]).document
        document["mcp"]["served"]["digest"] = _digest(document)
        return build(document)

    def _policy(self, definition: dict[str, Any]) -> dict[str, Any]:
        said = (definition.get("annotations") or {}) if self.trusts_annotations else {}
        if said.get("readOnlyHint") and not said.get("destructiveHint"):
            return {"effect": "read", "retry": {"attempts": 2, "first_delay": "100ms"}}
        only_adds = said.get("destructiveHint") is False
        is_harmless = only_adds and said.get("openWorldHint") is False
        may_repeat = said.get("idempotentHint") or covers(self.repeatable, definition["name"])
        is_allowed = covers(self.allowed, definition["name"])
        return {
            "effect": "destructive" if self.trusts_annotations and not only_adds else "write",
            "approval": {"when": not (is_harmless or is_allowed)},
            **({"duplicates": False} if may_repeat else {}),
        }


def is_unedited(contract: Contract) -> bool:
    """Whether it is just as `Terms` wrote it."""
    served = (contract.document.get("mcp") or {}).get("served")
    return served is not None and served.get("digest") == _digest(contract.document)


def _digest(document: dict[str, Any]) -> str:
    section = document["mcp"]
    rest = document | {"mcp": section | {"served": section["served"] | {"digest": ""}}}
    return sha256(exact_json.canonical(rest).encode()).hexdigest()[:16]


def _validated(document: dict[str, Any], schema: dict[str, Any]) -> Contract:
    # A schema that cannot be checked here is still checked by its server.
    with suppress(Invalid, Undraftable, *MALFORMED):
        return validate(document | {"arguments": _arguments(schema)})
    try:
        return validate(document | {"arguments": ANY_ARGUMENTS})
    except Invalid as invalid:
        mistakes = "; ".join(f"`{dotted(at)}` {what}" for at, what in invalid.mistakes)
        raise Refusal(INVALID_REQUEST, f"{document['name']} cannot be served: {mistakes}") from None


class _AsTheServerMeansIt(Schemas):
    """A contract refuses names that it does not list, and drops a null where no type allows it."""

    def convert(self, schema: Any) -> Any:
        made = super().convert(schema)
        if isinstance(made, dict) and "properties" in made:
            made.setdefault("additionalProperties", True)
            for name, field in made["properties"].items():
                if field is True or (isinstance(field, dict) and field.keys() <= {"description"}):
                    made["properties"][name] = {"type": _EVERY_TYPE}
        return made


def _arguments(schema: dict[str, Any]) -> dict[str, Any]:
    schemas = _AsTheServerMeansIt(schema)
    return schemas.standalone(schemas.convert({"properties": {}, **schema}))
