"""Oncely's tools for the OpenAI Agents SDK. Needs the `openai-agents` extra."""

from typing import Any

from agents import FunctionTool, RunContextWrapper, Tool, ToolApprovalItem, UserError
from agents.tool_context import ToolContext

from oncely_client.clients import AsyncClient
from oncely_client.results import NeedsApproval, Outcome
from oncely_client.toolkit import DEFAULT_WAIT, ModelTool, Place, Toolkit


async def oncely_tools(
    client: AsyncClient,
    *,
    run_id: str,
    on_behalf_of: str | None = None,
    wait: float = DEFAULT_WAIT,
    pause_for_approval: bool = False,
) -> list[Tool]:
    """One tool for each that the agent may call, and `oncely_status`.

    A call's id counts within its turn, its thread and `run_id`, which a restart must not change.
    With `pause_for_approval`, a held call ends the run with an interruption. Rejecting that
    cancels the call, once the run resumes.
    """
    toolkit = Toolkit(client.server, wait, on_behalf_of)

    def adapt(offered: ModelTool) -> FunctionTool:
        async def invoke(context: ToolContext[Any], arguments: str) -> str:
            call_id, place = context.tool_call_id, _place(context)
            plan = toolkit.call(offered, arguments or "{}", run_id, call_id, place)
            reply = await client.run(plan)
            if pause_for_approval:
                # It is `is_held` that stored it, for this very call.
                reply.content.pop("replayed", None)
            return reply.text

        async def is_held(
            context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str
        ) -> bool:
            # The SDK pauses only before a tool runs, so this submits and `invoke` replays.
            if tool.tool_input_guardrails:
                raise UserError(
                    "pause_for_approval would submit the call before its input guardrails ran. "
                    "Use one or the other."
                )
            plan = toolkit.call(offered, arguments, run_id, call_id, _place(context))
            return (await client.run(plan)).held

        async def cancel_rejected(context: RunContextWrapper[Any], _: object) -> bool:
            # A rejected call never reaches its tool. A run that resumes asks if it is enabled.
            for call_id, call in list(context._tool_invocations.items()):
                if call.completed or context.is_tool_approved(tool.name, call_id) is not False:
                    continue
                plan = toolkit.reject(offered.contract or "", run_id, call_id, _place(context))
                if (reply := await client.run(plan)) and not reply.failed:
                    for decisions in context._approvals.values():
                        decisions.rejection_messages[call_id] = reply.text
            return True

        pauses = pause_for_approval and offered.contract is not None
        tool = FunctionTool(
            name=offered.name,
            description=offered.description,
            params_json_schema=offered.schema,
            on_invoke_tool=invoke,
            # Strict mode would make every optional argument required.
            strict_json_schema=False,
            needs_approval=is_held if pauses else False,
            is_enabled=cancel_rejected if pauses else True,
        )
        return tool

    return [adapt(offered) for offered in await client.run(toolkit.offer())]


async def held_operation(
    client: AsyncClient,
    interruption: ToolApprovalItem,
    *,
    run_id: str,
    on_behalf_of: str | None = None,
    context: RunContextWrapper[Any] | None = None,
) -> Outcome:
    """The operation behind an interruption, to wait for or to cancel.

    An interruption has no room for its id, so pass what `oncely_tools` got. Where threads share a
    `run_id` and call ids, also pass the run's `context_wrapper` as `context`.
    """
    toolkit = Toolkit(client.server, 0, on_behalf_of)
    offered = {tool.name: tool.contract for tool in await client.run(toolkit.offer())}
    contract = offered.get(interruption.name or "")
    if contract is None:
        raise UserError(f"{interruption.name} is not an Oncely tool that this agent may call.")
    place = _place(context) if context else None
    found = await client.run(toolkit.find(contract, run_id, interruption.call_id or "", place))
    held = [each for each in found if isinstance(each, NeedsApproval)]
    if len(held) > 1 and not place:
        raise UserError("Several held calls have this id. Pass the run's `context_wrapper`.")
    if not found:
        raise UserError("Oncely has no such call. Pass the `run_id` that `oncely_tools` got.")
    return (held or found)[0]


def _place(context: RunContextWrapper[Any]) -> Place:
    """The SDK names no thread, and itself refuses a call id that comes twice in one run."""
    items: list[Any] = context.turn_input
    prompts = [_text(item["content"]) for item in items if item.get("role") == "user"]
    return Place.of(None, prompts, len(prompts))


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "".join(it.get("text", "") for it in content)
