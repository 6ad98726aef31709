import asyncio
import inspect
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from typing import Annotated

from pydantic import Field

from connectors.handover import Handover
from connectors.python.outcomes import Failed, Verdict
from connectors.transport import Exchange, NoAnswer, StillRunning, Transport
from contracts.answers import Cause
from contracts.format.base import MappingTemplate, Section
from contracts.format.environment import Secret
from contracts.format.reach import Reach
from contracts.responses import Response

_exchange: ContextVar[Exchange] = ContextVar("exchange")
_module: ContextVar["Module"] = ContextVar("module")


def seconds_left() -> float:
    """For a running function: the time until its deadline, to use as the timeout of its I/O."""
    return _exchange.get().seconds_left()


def secret(name: str) -> str:
    """For a running function: one of its contract's `python.secrets`."""
    return _module.get().secrets[name].resolve()


class Module(Section):
    module: Annotated[str, Field(pattern=r"^\w+(\.\w+)*$")]
    """The module that holds the functions. Workers must be able to import it."""
    secrets: dict[str, Secret] = {}
    """What the functions read with `connectors.python.secret(NAME)`."""


class FunctionCall(Section):
    function: Annotated[str, Field(pattern=r"^[A-Za-z]\w*$")]
    """A function or coroutine function that returns an outcome from `connectors.python`."""
    arguments: MappingTemplate | None = None
    """Its keyword arguments."""


class PythonTransport(Transport[Module, FunctionCall]):
    connection_model = Module
    request_model = FunctionCall
    keeps_digits = True

    def destination(self, connection: Module) -> str:
        return f"python:{connection.module}"

    def require_reach(self, connection: Module, reach: Reach) -> None:
        reach.require(f"python:{connection.module}", f"The module {connection.module}")

    def exchange(self, connection: Module, exchange: Exchange) -> Response:
        handover = Handover(exchange)
        try:
            return handover.run(partial(_call, connection))
        except NoAnswer as silence:
            if silence.cause is Cause.TIMEOUT:
                raise StillRunning(handover.result) from None
            raise


def _call(connection: Module, handover: Handover) -> None:
    name = handover.exchange.request["function"]
    arguments = handover.exchange.request.get("arguments", {})
    function = getattr(import_module(connection.module), name)
    try:
        inspect.signature(function).bind(**arguments)
    except TypeError as error:
        handover.deliver(Failed(f"{name} cannot be called: {error}.").as_response())
        return
    _exchange.set(handover.exchange)
    _module.set(connection)
    handover.begin()
    verdict = function(**arguments)
    if inspect.isawaitable(verdict):
        verdict = asyncio.run(asyncio.wait_for(verdict, seconds_left()))
    if not isinstance(verdict, Verdict):
        raise NoAnswer(
            f"{name} returned a {type(verdict).__name__}, not an outcome from connectors.python.",
            Cause.UNREADABLE,
        )
    handover.deliver(verdict.as_response())
