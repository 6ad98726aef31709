"""Functions that run in their owners' processes. Those collect their calls; nothing is sent."""

from collections.abc import Callable, Iterator
from typing import ClassVar

from connectors.transport import Exchange, NothingWritten, Request, Transport
from contracts.answers import Cause
from contracts.format import Contract
from contracts.format.base import Location, Section
from contracts.format.call import CallSection, Idempotency
from contracts.format.reads import Lookup, Precondition, Statement, Status
from contracts.responses import Response
from contracts.templates import Scope, TemplateFailure

NAME = "runner"
CALL = "call"
_FUNCTIONS = {
    CallSection: CALL,
    Lookup: "lookup",
    Status: "status",
    Precondition: "precondition",
    Statement: "statement",
}


class Runners(Section):
    """Has no keys: the runners that publish the tool collect its calls."""


class RunnerFunction(Section):
    revision: str = ""
    """A digest of the function's source, so that a lookup must be confirmed again after an edit."""


class RunnerTransport(Transport[Runners, RunnerFunction]):
    connection_model = Runners
    request_model = RunnerFunction
    keeps_digits = True
    # A result may be 4 MiB, and the scrubber counts up to four characters for each byte of JSON.
    stored_characters = 16 * 2**20
    # Leaves a read for a runner, and waits for the answer. It needs the database, so `config`
    # sets it.
    ask: ClassVar[Callable[[Exchange], Response]]

    def destination(self, connection: Runners) -> str:
        return NAME

    def render(self, section: RunnerFunction, scope: Scope) -> Request:
        name = next((name for kind, name in _FUNCTIONS.items() if isinstance(section, kind)), None)
        if name is None:
            raise TemplateFailure("a runner has no function for this section")
        if name == CALL:
            return {"function": name, "arguments": scope["args"]}
        if name == "statement":
            return {"function": name, "arguments": scope["period"]}
        arguments = {"object_id": scope["object_id"]} if name == "status" else scope["args"]
        request = {"function": name, "arguments": arguments, "operation": scope["operation"]["id"]}
        return request | {"revision": section.revision}

    def exchange(self, connection: Runners, exchange: Exchange) -> Response:
        if exchange.request["function"] == CALL:
            raise NothingWritten("Only a runner can take this call.", Cause.NOT_SENT)
        return RunnerTransport.ask(exchange)

    def with_key(self, request: Request, idempotency: Idempotency, key: str) -> Request:
        """Every call comes with its key."""
        return request

    def check(self, contract: Contract) -> Iterator[tuple[Location, str]]:
        yield from super().check(contract)
        for name, listing in (("lookup", contract.lookup), ("statement", contract.statement)):
            for key in ("next", "author"):
                if getattr(listing, key, None):
                    yield (name, key), "a runner's function does that itself, and returns one list"


def functions_of(contract: Contract) -> set[str]:
    """What a runner must offer to take this tool's calls: the contract's promises rest on it."""
    return {name for name in (*_FUNCTIONS.values(), "idempotency") if getattr(contract, name)}


transport = RunnerTransport()
