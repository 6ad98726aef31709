"""The contracts under which Oncely calls the benchmark's provider."""

import json
from pathlib import Path
from typing import Any

from benchmarks.tables import PROVIDERS
from benchmarks.work import CALL_TIMEOUT_SECONDS, Protection, Route

FAULTS = (Route.LOST, Route.HELD)
_SAFEGUARDS = {
    "effect": "financial",
    "summary": "Refund {{ args.amount }} of {{ args.reference }}",
    "amount": "args.amount",
    "sensitive": ["account_number"],
    "target": "charge:{{ args.reference }}",
    "duplicates": {"same": ["reference", "amount"]},
    "approval": {"when": "args.amount > 100000"},
}


def tool_name(route: Route, protection: Protection = Protection.KEY) -> str:
    return f"{route}.{protection}"


def write_contracts(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for route in Route:
        for protection in Protection if route in (*FAULTS, *PROVIDERS) else [Protection.KEY]:
            contract = contract_for(route, protection)
            (folder / f"{contract['name']}.yaml").write_text(json.dumps(contract))


def write_idle_contracts(folder: Path, count: int) -> None:
    folder.mkdir(exist_ok=True)
    for number in range(count):
        contract = contract_for(Route.INSTANT, Protection.KEY) | {"name": f"idle.{number}"}
        (folder / f"{number}.yaml").write_text(json.dumps(contract))


def contract_for(route: Route, protection: Protection) -> dict[str, Any]:
    contract: dict[str, Any] = {
        "name": tool_name(route, protection),
        "effect": "write",
        "arguments": {
            "type": "object",
            "required": ["reference", "amount"],
            "properties": {"reference": {"type": "string"}, "amount": {"type": "integer"}},
        },
        "http": {"base_url": "${REFUSING_URL}" if route is Route.REFUSED else "${PROVIDER_URL}"},
        "call": {
            "method": "POST",
            "path": f"/{route}",
            "json": {
                "reference": "{{ args.reference }}",
                "amount": "{{ args.amount }}",
                "tag": "{{ operation.tag }}",
            },
            "timeout": f"{CALL_TIMEOUT_SECONDS}s",
            "object_id": "response.json.id",
        },
    }
    if protection in (Protection.KEY, Protection.FULL, Protection.ACCOUNT):
        contract["idempotency"] = {"header": "Idempotency-Key", "window": "24h"}
    if protection in (Protection.LOOKUP, Protection.FULL):
        contract["lookup"] = {
            "method": "GET",
            "path": f"/{route}",
            "query": {"tag": "{{ operation.tag }}"},
            "items": "response.json.data",
            "match": "item.tag == operation.tag",
            "more": False,
            "settle": "1s",
        }
    if protection is Protection.FULL:
        contract["arguments"]["properties"]["account_number"] = {"type": "string"}
        contract["call"]["json"]["account_number"] = "{{ args.account_number }}"
        contract |= _SAFEGUARDS
    if protection is Protection.ACCOUNT:
        contract["account"] = "{{ operation.on_behalf_of }}"
        contract["http"]["headers"] = {"Authorization": "Bearer ${account.TOKEN}"}
    if route in FAULTS:
        # Every first call fails here, and an open circuit would only make the run longer.
        contract["limits"] = {"circuit": {"failures": 1000, "cool_down": "1s"}}
    return contract
