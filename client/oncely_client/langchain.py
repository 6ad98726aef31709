"""Oncely's tools for LangChain and LangGraph. Needs the `langchain` extra."""

from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt import ToolRuntime
from langgraph.types import interrupt
from pydantic import InstanceOf

from oncely_client.clients import Client
from oncely_client.errors import Refused, Unconfirmed
from oncely_client.inputs import Arguments
from oncely_client.toolkit import DEFAULT_WAIT, ModelTool, Place, Reply, Toolkit

_NO = ("no", "n", "false", "reject", "rejected", "deny", "denied", "decline", "declined", "cancel")


# Middleware tells the model that a tool has failed on any exception but a `GraphBubbleUp`.
class _Unconfirmed(Unconfirmed, GraphBubbleUp):
    pass


class _Refused(Refused, GraphBubbleUp):
    pass


class _OncelyTool(BaseTool):
    client: InstanceOf[Client]
    toolkit: InstanceOf[Toolkit]
    offered: InstanceOf[ModelTool]
    run_id: str | None
    pause_for_approval: bool

    @property
    def func(self) -> Callable[..., ToolMessage]:
        """Where a `ToolNode` looks for the arguments that it is to inject."""
        return self._run

    def _to_args_and_kwargs(
        self, tool_input: str | dict[str, Any], tool_call_id: str | None
    ) -> tuple[tuple[str, ...], dict[str, Any]]:
        # LangChain injects no call id into a tool whose schema is plain JSON Schema.
        arguments = tool_input if isinstance(tool_input, str) else dict(tool_input)
        runtime = None if isinstance(arguments, str) else arguments.pop("oncely_runtime", None)
        return (), {"arguments": arguments, "call_id": tool_call_id, "oncely_runtime": runtime}

    def _run(
        self,
        arguments: Arguments,
        call_id: str | None,
        config: RunnableConfig,
        oncely_runtime: ToolRuntime[Any, Any],
    ) -> ToolMessage:
        thread_id = (config or {}).get("configurable", {}).get("thread_id")
        run_id = self.run_id or thread_id
        if run_id is None:
            raise ValueError("Pass run_id to oncely_tools(), or run the graph with a thread_id.")
        if not call_id:
            raise ValueError("Invoke this tool with a whole tool call: its id makes the key.")
        place = _place(thread_id, getattr(oncely_runtime, "state", None), call_id)
        try:
            reply = self._call(arguments, str(run_id), call_id, place)
        except Unconfirmed as error:
            raise _Unconfirmed(*error.args) from None
        except Refused as error:
            # Such as a revoked key. If this is a replay, the call may well be stored.
            raise _Refused(error.problem) from None
        status = "error" if reply.failed else "success"
        return ToolMessage(reply.text, tool_call_id=call_id, name=self.name, status=status)

    def _call(self, arguments: Arguments, run_id: str, call_id: str, place: Place) -> Reply:
        reply = self.client.run(self.toolkit.call(self.offered, arguments, run_id, call_id, place))
        # Resuming approves nothing. `interrupt` returns once for each earlier resume, then raises.
        while reply.held and self.pause_for_approval:
            if _rejects(interrupt(reply.content)):
                return self.client.run(self.toolkit.cancel(reply.content["operation_id"]))
        return reply


def _place(thread_id: object, state: Any, call_id: str) -> Place:
    if isinstance(state, Mapping):
        state = state.get("messages")
    messages: list[BaseMessage] = getattr(state, "messages", state) or []
    prompts: list[str] = []
    before: list[str] = []
    uses = 0
    for message in messages if isinstance(messages, list) else ():
        if isinstance(message, HumanMessage):
            prompts.append(message.text)
        elif isinstance(message, AIMessage) and any(c["id"] == call_id for c in message.tool_calls):
            before, uses = list(prompts), uses + 1
    return Place.of(thread_id, before, uses)


def _rejects(answer: object) -> bool:
    """LangGraph leaves the form of an answer open. These are the usual ways to say no."""
    if isinstance(answer, Mapping):
        said = ("approved", "approve", "decisions", "decision", "type", "action")
        return any(_rejects(answer.get(name)) for name in said)
    if isinstance(answer, list):
        return any(map(_rejects, answer))
    return answer is False or (isinstance(answer, str) and answer.strip().lower() in _NO)


def oncely_tools(
    client: Client,
    *,
    run_id: str | None = None,
    on_behalf_of: str | None = None,
    wait: float = DEFAULT_WAIT,
    pause_for_approval: bool = False,
) -> list[BaseTool]:
    """One tool for each that the agent may call, and `oncely_status`. Async graphs take them too.

    A call's id counts within its turn, the graph's `thread_id` and any `run_id`.
    With `pause_for_approval`, a held call interrupts the graph, which needs a checkpointer.
    Resuming with False cancels the call.
    """
    toolkit = Toolkit(client.server, wait, on_behalf_of)
    return [
        _OncelyTool(
            name=offered.name,
            description=offered.description,
            args_schema=offered.schema,
            client=client,
            toolkit=toolkit,
            offered=offered,
            run_id=run_id,
            pause_for_approval=pause_for_approval,
        )
        for offered in client.run(toolkit.offer())
    ]
