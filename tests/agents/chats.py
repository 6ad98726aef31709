"""A conversation in each framework, with a scripted model, that can go on and be paused.

`say` gives the model a prompt, has it make `calls` one after another, and returns what it was told.
"""

import asyncio
import json

from oncely_client import AsyncClient, Client


def read(told):
    try:
        return json.loads(told) if isinstance(told, str) else told
    except ValueError:
        return told


class Chat:
    def __init__(self, connection, run_id, thread, **options):
        self.connection, self.thread = connection, thread
        self.options = {"run_id": run_id, **options}
        self.history = []


class LangChain(Chat):
    middleware = ()
    saver = None

    def say(self, prompt, *calls):
        return self._run({"messages": [("user", prompt)]}, calls)

    def reject(self, answer=False):
        from langgraph.types import Command

        return self._run(Command(resume=answer), ())

    def _run(self, request, calls):
        from langchain.agents import create_agent
        from langchain_core.messages import AIMessage, ToolMessage
        from langgraph.checkpoint.memory import InMemorySaver

        from examples.langgraph_refund import ScriptedModel
        from oncely_client.langchain import oncely_tools

        self.saver = self.saver or InMemorySaver()
        turns = [AIMessage("", tool_calls=[{"name": n, "args": a, "id": i}]) for n, a, i in calls]
        with Client(**self.connection) as client:
            agent = create_agent(
                ScriptedModel(responses=[*turns, AIMessage("Done.")]),
                oncely_tools(client, **self.options),
                checkpointer=self.saver,
                middleware=self.middleware,
            )
            messages = agent.invoke(request, {"configurable": {"thread_id": self.thread}})
        new, self.history = messages["messages"][len(self.history) :], messages["messages"]
        return [read(told.content) for told in new if isinstance(told, ToolMessage)]


class OpenAiAgents(Chat):
    session = None

    def say(self, prompt, *calls):
        async def ask(_):
            return f"{prompt} ({self.thread})"

        return asyncio.run(self._run(ask, calls))

    def reject(self):
        from agents import RunState

        async def rejected(agent):
            state = await RunState.from_string(agent, self.saved)
            for interruption in state.get_interruptions():
                state.reject(interruption)
            return state

        return asyncio.run(self._run(rejected, ()))

    async def _run(self, request, calls):
        from agents import Agent, Runner, SQLiteSession, ToolCallOutputItem
        from agents.testing import ScriptedModel, assistant_message, function_call

        from oncely_client.openai_agents import oncely_tools

        self.session = self.session or SQLiteSession(self.thread)
        turns = [[function_call(name, arguments, call_id=id_)] for name, arguments, id_ in calls]
        model = ScriptedModel([*turns, [assistant_message("Done.")]])
        async with AsyncClient(**self.connection) as client:
            agent = Agent(name="a", model=model, tools=await oncely_tools(client, **self.options))
            result = await Runner.run(agent, await request(agent), session=self.session)
        self.saved = result.to_state().to_string()
        return [read(it.output) for it in result.new_items if isinstance(it, ToolCallOutputItem)]


class PydanticAi(Chat):
    def say(self, prompt, *calls):
        return asyncio.run(self._run(calls, user_prompt=prompt))

    def reject(self):
        from pydantic_ai import DeferredToolResults

        denied = DeferredToolResults(approvals={self.history[-1].parts[0].tool_call_id: False})
        return asyncio.run(self._run((), deferred_tool_results=denied))

    async def _run(self, calls, **request):
        from pydantic_ai import Agent, DeferredToolRequests, messages
        from pydantic_ai.models.function import FunctionModel

        from oncely_client.pydantic_ai import OncelyToolset

        turns = iter([*(messages.ToolCallPart(*call) for call in calls), messages.TextPart("Ok.")])
        told = []

        def respond(history, _):
            parts = history[-1].parts
            told.extend(read(p.content) for p in parts if isinstance(p, messages.ToolReturnPart))
            return messages.ModelResponse([next(turns)])

        async with AsyncClient(**self.connection) as client:
            agent = Agent(
                FunctionModel(respond),
                toolsets=[OncelyToolset(client, **self.options)],
                output_type=[str, DeferredToolRequests],
            )
            result = await agent.run(
                **request, message_history=self.history, conversation_id=self.thread
            )
        self.history = messages.ModelMessagesTypeAdapter.validate_json(result.all_messages_json())
        return told


CHATS = [LangChain, OpenAiAgents, PydanticAi]
