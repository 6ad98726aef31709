"""Oncely's tools for Pydantic AI. Needs the `pydantic-ai` extra."""

import re
from dataclasses import KW_ONLY, dataclass
from itertools import takewhile
from typing import Any

from pydantic_ai import ApprovalRequired, RunContext, ToolDefinition, ToolFailed
from pydantic_ai.messages import ModelRequest, ToolCallPart, ToolReturnPart, UserPromptPart
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
from pydantic_core import SchemaValidator, core_schema

from oncely_client.clients import AsyncClient
from oncely_client.toolkit import DEFAULT_WAIT, ModelTool, Place, Toolkit

# Oncely checks the arguments against the contract.
_ANYTHING = SchemaValidator(core_schema.any_schema())
_UUID_7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")


@dataclass(kw_only=True)
class _OncelyTool(ToolsetTool[Any]):
    offered: ModelTool


@dataclass
class OncelyToolset(AbstractToolset[Any]):
    """One tool for each that the agent may call, and `oncely_status`.

    A call's id counts within its turn, the conversation and any `run_id`.
    With `pause_for_approval`, a held call ends the run with `DeferredToolRequests`, which must be
    among the agent's output types. Denying it cancels the call.
    """

    client: AsyncClient
    _: KW_ONLY
    run_id: str | None = None
    on_behalf_of: str | None = None
    wait: float = DEFAULT_WAIT
    pause_for_approval: bool = False

    @property
    def id(self) -> str:
        return "oncely"

    @property
    def _toolkit(self) -> Toolkit:
        return Toolkit(self.client.server, self.wait, self.on_behalf_of)

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await self.client.run(self._toolkit.offer())
        if self.pause_for_approval:
            await self._cancel_denied(ctx, {tool.name: tool.contract for tool in tools})
        return {
            offered.name: _OncelyTool(
                toolset=self,
                tool_def=ToolDefinition(
                    name=offered.name,
                    description=offered.description,
                    parameters_json_schema=offered.schema,
                ),
                max_retries=ctx.max_retries,
                args_validator=_ANYTHING,
                offered=offered,
            )
            for offered in tools
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> dict[str, Any]:
        assert isinstance(tool, _OncelyTool)
        plan = self._toolkit.call(tool.offered, tool_args, *self._key(ctx, ctx.tool_call_id or ""))
        reply = await self.client.run(plan)
        if reply.held and self.pause_for_approval:
            raise ApprovalRequired(reply.content)
        if reply.failed:
            raise ToolFailed(reply.text)
        return reply.content

    async def _cancel_denied(self, ctx: RunContext[Any], contracts: dict[str, str | None]) -> None:
        """A denied call never reaches its toolset, which is next asked for its tools."""
        unread = takewhile(lambda it: isinstance(it, ModelRequest), reversed(ctx.messages))
        for part in [part for message in unread for part in message.parts]:
            if not (isinstance(part, ToolReturnPart) and part.outcome == "denied"):
                continue
            # A wrapper may have renamed the tool, and then the call's id must do.
            contract = contracts.get(part.tool_name) or ""
            plan = self._toolkit.reject(contract, *self._key(ctx, part.tool_call_id))
            if (reply := await self.client.run(plan)) and not reply.failed:
                part.content, part.outcome = reply.content, "success"

    def _key(self, ctx: RunContext[Any], call_id: str) -> tuple[str, str, Place]:
        prompts: list[str] = []
        before: list[str] = []
        uses = 0
        for part in (part for message in ctx.messages for part in message.parts):
            if isinstance(part, UserPromptPart):
                content = [part.content] if isinstance(part.content, str) else part.content
                prompts.append("".join(each for each in content if isinstance(each, str)))
            elif isinstance(part, ToolCallPart) and part.tool_call_id == call_id:
                before, uses = list(prompts), uses + 1
        # One that the framework made up is another when the run starts over after a crash.
        is_made_up = self.run_id and _UUID_7.fullmatch(ctx.conversation_id or "")
        place = Place.of(None if is_made_up else ctx.conversation_id, before, uses)
        return self.run_id or ctx.conversation_id or "", call_id, place
