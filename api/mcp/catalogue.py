"""Contracts as MCP tools."""

from mcp import types

from api.mcp import digits
from contracts import model_form
from contracts.access import permitted_tools
from contracts.format import Contract, EffectKind
from contracts.models import Tool
from contracts.versions import contract_of
from operations.guidance import PROMISES
from operations.requests import MAX_KEY_LENGTH
from operations.standing import lookup_statuses
from tenants.models import Principal
from tenants.roles import Action

STATUS_TOOL = types.Tool(
    name="oncely_status",
    description="Find out what became of an earlier call. Use this instead of calling again.",
    input_schema={
        "type": "object",
        "properties": {"operation_id": {"type": "string"}},
        "required": ["operation_id"],
        "additionalProperties": False,
    },
    annotations=types.ToolAnnotations(
        read_only_hint=True, destructive_hint=False, idempotent_hint=True, open_world_hint=False
    ),
)

_WRITE_KEY = (
    "Make up a new, unique value, such as a UUID, for each thing that you mean to do. "
    "If you call again for the same thing, pass the same value: it is then not done twice."
)
_READ_KEY = "Leave this out for a fresh answer. A value used before returns that call's answer."
# Any other kind may overwrite or remove something, a plain `write` included.
_ONLY_ADDS = (EffectKind.READ, EffectKind.COMMUNICATION)


def tools_for(agent: Principal) -> list[types.Tool]:
    callable_tools = permitted_tools(agent, Action.CALL).exclude(name=STATUS_TOOL.name)
    statuses = lookup_statuses(callable_tools.order_by("name").values_list("pk", "current_id"))
    names = _listed_names(agent)
    return [*(_as_tool(contract_of(pk), it, names) for pk, it in statuses.items()), STATUS_TOOL]


def own_name(agent: Principal, called: str) -> str:
    """A tool answers to its contract's name, and to any under which it may have been listed."""
    if "." in called or not called.isprintable():
        return called
    names = _listed_names(agent)
    own = {model_form.suffixed(name): name for name in names}
    own |= {listed: name for name, listed in names.items()}
    return called if called in names else own.get(called, called)


def _listed_names(agent: Principal) -> dict[str, str]:
    """Of all the tenant's tools, so that a change of rights gives no name to another tool."""
    names = Tool.objects.filter(tenant=agent.tenant_id).values_list("name", flat=True)
    return model_form.tool_names(list(names), taken=[STATUS_TOOL.name])


def key_argument(contract: Contract) -> str:
    taken = "idempotency_key" in contract.shape.fields
    return "oncely_idempotency_key" if taken else "idempotency_key"


def _as_tool(contract: Contract, lookup_standing: str | None, names: dict[str, str]) -> types.Tool:
    only_reads = contract.effect is EffectKind.READ
    key, schema = key_argument(contract), digits.marked(model_form.for_models(contract.arguments))
    key_schema = {
        "type": "string",
        "maxLength": MAX_KEY_LENGTH,
        "description": _READ_KEY if only_reads else _WRITE_KEY,
    }
    return types.Tool(
        name=names[contract.name],
        description=f"{contract.description} Follow the `guidance` in the result.".strip(),
        input_schema={
            **schema,
            "properties": {**schema["properties"], key: key_schema},
            "required": [*schema.get("required", ()), *([] if only_reads else [key])],
        },
        annotations=types.ToolAnnotations(
            read_only_hint=only_reads,
            destructive_hint=contract.effect not in _ONLY_ADDS,
            # The key is among the arguments, so the same arguments are the same operation.
            idempotent_hint=True,
            open_world_hint=True,
        ),
        _meta={
            "oncely/tool": contract.name,
            "oncely/effect": contract.effect.value,
            "oncely/guarantee": contract.guarantee.value,
            "oncely/lookup_standing": lookup_standing,
            "oncely/promise": PROMISES[contract.guarantee],
        },
    )
