"""Hand tool calls to Oncely, and learn what became of them."""

from oncely_client.clients import AsyncClient, Client
from oncely_client.errors import (
    DuplicateIntent,
    InvalidArguments,
    KeyConflict,
    OncelyError,
    Refused,
    Unconfirmed,
)
from oncely_client.inputs import Call, Step, result_of, step_key
from oncely_client.results import (
    Approval,
    Compensated,
    Failed,
    NeedsApproval,
    Operation,
    Outcome,
    Pending,
    Succeeded,
    Tool,
    Unknown,
    Workflow,
)
from oncely_client.runner import Current, NothingDone, Runner, RunnerTool, current

__all__ = [
    "Approval",
    "AsyncClient",
    "Call",
    "Client",
    "Compensated",
    "Current",
    "DuplicateIntent",
    "Failed",
    "InvalidArguments",
    "KeyConflict",
    "NeedsApproval",
    "NothingDone",
    "OncelyError",
    "Operation",
    "Outcome",
    "Pending",
    "Refused",
    "Runner",
    "RunnerTool",
    "Step",
    "Succeeded",
    "Tool",
    "Unconfirmed",
    "Unknown",
    "Workflow",
    "current",
    "result_of",
    "step_key",
]
