"""What a call would do, worked out without sending or storing anything."""

import time
from datetime import UTC, datetime
from typing import Any

from connectors import calls, provider
from contracts.approval_policy import requirement
from contracts.arguments import prepare
from contracts.errors import INVALID_ARGUMENTS
from contracts.format import Contract
from contracts.format.environment import NotConfigured
from contracts.templates import TemplateFailure, render
from foundation.errors import Refusal

SAMPLE_OPERATION_ID = "00000000-0000-7000-8000-000000000000"
SAMPLE_TAG = "00000000-0000-4000-8000-000000000000"
_LABELS = ("summary", "account", "target")


def preview(contract: Contract, arguments: Any, on_behalf_of: str = "") -> dict[str, Any]:
    epoch = int(time.time())
    scope = {
        "args": prepare(contract, arguments),
        "operation": {
            "id": SAMPLE_OPERATION_ID,
            "tag": SAMPLE_TAG,
            "created_at": datetime.fromtimestamp(epoch, UTC).isoformat(),
            "created_epoch": epoch,
            "on_behalf_of": on_behalf_of,
        },
    }
    try:
        labels = render({name: getattr(contract, name) for name in _LABELS}, scope)
    except TemplateFailure as failure:
        raise Refusal(
            INVALID_ARGUMENTS, f"The summary, account or target fails: {failure}."
        ) from None
    needed = requirement(contract, scope)
    return {
        "tool": contract.name,
        **labels,
        "guarantee": contract.guarantee,
        "approval": {"required": needed is not None, **(vars(needed) if needed else {})},
        "arguments": scope["args"],
        "destination": _destination(contract),
        "request": provider.render(contract, scope),
    }


def _destination(contract: Contract) -> str:
    try:
        return calls.destination(contract)
    except NotConfigured as error:
        return f"unknown: {error}"
