"""Running one call or read, and saying how it ended."""

import asyncio
import inspect
import logging
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Awaitable,
    Callable,
    Generator,
    Iterable,
    Mapping,
)
from typing import Any

from oncely_client import digits
from oncely_client.runner.context import Current, NothingDone, Stopwatch, running
from oncely_client.runner.hints import plain
from oncely_client.runner.tools import OWN_ARGUMENTS, RunnerTool

logger = logging.getLogger("oncely_client.runner")

Reply = dict[str, Any]

LONGEST_RESULT_BYTES = 4 * 2**20
_LONGEST_DETAIL = 2000
_LAZY = (Generator, AsyncGenerator, map, filter)


class _TooLate(BaseException):
    pass


class Task:
    def __init__(self, given: Mapping[str, Any], since_asking: Stopwatch) -> None:
        self.ticket: str = given["ticket"]
        self.tool: str = given["tool"]
        self.function: str = given["function"]
        self._given, self._since_asking = given, since_asking

    @property
    def is_a_call(self) -> bool:
        return self.function == "call"

    def run(
        self, tool: RunnerTool[..., Any], loop: Callable[[], asyncio.AbstractEventLoop]
    ) -> Reply:
        """In a thread of its own. It never raises."""
        try:
            function, arguments = tool.functions[self.function], self._given["arguments"]
            if self.function not in OWN_ARGUMENTS:
                arguments = tool.parameters.convert(arguments)
        except (KeyError, ValueError) as error:
            return self._reply("nothing_done", f"The {self.function} cannot be run: {error}.")
        operation_id = self._given["operation"].get("operation_id")
        running.set(current := Current(self._given["operation"], self._given["timeout"]))
        try:
            if inspect.iscoroutinefunction(function):
                result = _awaited(self._begin_in_the_loop(function, arguments), loop())
            else:
                result = self._begin(function, arguments)
            if inspect.isawaitable(result):
                result = _awaited(result, loop())
            # Until it is run through, what is lazy has done nothing.
            if self.function in ("lookup", "statement") or isinstance(result, _LAZY):
                result = _listed(result, loop)
        except _TooLate:
            return self.not_started("It reached the runner too late to be started.")
        except NothingDone as refusal:
            detail = str(refusal) or "The function did nothing."
            return self._reply("nothing_done", detail, retry_after=refusal.retry_after)
        except BaseException as error:
            logger.exception("The %s of %s failed (%s).", self.function, self.tool, operation_id)
            # Its message may hold a credential, which Oncely would not know to mask.
            detail = f"The function raised {type(error).__name__}; the runner's log has more."
            return self._reply("raised", detail)
        try:
            if len(text := digits.dumps(result := plain(result))) > LONGEST_RESULT_BYTES:
                return self.without_result(f"is over {LONGEST_RESULT_BYTES:,} bytes long")
        except Exception as error:
            return self.without_result(f"cannot be written as JSON ({type(error).__name__})")
        return self._reply(
            "returned",
            result=result,
            # A function that reads the operation's id may only be writing its log.
            read_the_tag=current.was_identified or bool(operation_id and operation_id in text),
            revision=tool.revision_of(self.function),
        )

    def not_started(self, detail: str) -> Reply:
        return self._reply("not_started", detail)

    def without_result(self, why: str) -> Reply:
        """A call has had its effect all the same. A read has shown nothing."""
        detail = f"The function returned, but its result {why}."
        logger.error("%s: %s", self.tool, detail)
        if self.is_a_call:
            return self._reply("returned", result={"omitted": detail})
        return self._reply("raised", detail)

    def _begin(self, function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
        if self._since_asking.seconds() > self._given["start_within"]:
            raise _TooLate
        return function(**arguments)

    async def _begin_in_the_loop(
        self, function: Callable[..., Any], arguments: Mapping[str, Any]
    ) -> Any:
        """The loop may be busy until it is too late."""
        return await self._begin(function, arguments)

    def _reply(self, outcome: str, detail: str = "", **more: Any) -> Reply:
        detail = detail[:_LONGEST_DETAIL].replace("\0", "").encode(errors="replace").decode()
        return {"ticket": self.ticket, "outcome": outcome, "detail": detail, **more}


def _awaited(awaitable: Awaitable[Any], loop: asyncio.AbstractEventLoop) -> Any:
    async def ending() -> tuple[Any, BaseException | None]:
        try:
            return await awaitable, None
        except BaseException as error:  # SystemExit would end the loop, and every other call.
            return None, error

    result, error = asyncio.run_coroutine_threadsafe(ending(), loop).result()
    if error is not None:
        raise error
    return result


def _listed(found: Any, loop: Callable[[], asyncio.AbstractEventLoop]) -> list[Any]:
    """A forgotten `return` must not pass for "there is none"."""

    async def gathered() -> list[Any]:
        return [each async for each in found]

    is_one = (
        hasattr(found, "keys") or hasattr(found, "model_dump") or isinstance(found, str | bytes)
    )
    if isinstance(found, Iterable) and not is_one:
        return list(found)
    if isinstance(found, AsyncIterable):
        return list(_awaited(gathered(), loop()))
    raise NothingDone(f"The function must return a list of objects, not a {type(found).__name__}.")
