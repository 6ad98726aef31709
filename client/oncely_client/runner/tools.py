"""A function and its lookup, as a contract."""

import functools
import inspect
from collections.abc import Callable
from datetime import timedelta
from hashlib import sha256
from typing import Any, Generic, ParamSpec, TypeVar

from oncely_client.runner.hints import Parameters

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

# Any other function takes the arguments of the call.
OWN_ARGUMENTS = {"status": ("object_id",), "statement": ("start", "end")}
_KEYS_OF_THE_CALL = ("timeout", "outcomes", "object_id", "result", "done", "not_done")
# The function has done the matching. `response.tag` is the tag that it was asked about.
_MATCH = "item is defined and response.tag == operation.tag"
_LIST = {"items": "response.json", "more": False}


class RunnerTool(Generic[P, R]):
    """Calling it calls the function itself, without Oncely."""

    def __init__(
        self, name: str, function: Callable[P, R], parameters: Parameters, keys: dict[str, Any]
    ) -> None:
        functools.update_wrapper(self, function)
        self.name, self.parameters = name, parameters
        self.functions: dict[str, Callable[..., Any]] = {}
        call = {key: keys.pop(key) for key in _KEYS_OF_THE_CALL if key in keys}
        if isinstance(keys.get("idempotency"), dict):
            keys["idempotency"] = {"field": "provider_key", **keys["idempotency"]}
        self._contract = {
            "name": name,
            "description": inspect.getdoc(function) or "",
            "arguments": self.parameters.schema,
            "runner": {},
            **keys,
        }
        self._add("call", {"object": False, **call})(function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = self.functions["call"](*args, **kwargs)
        return result

    def lookup(self, *, settle: str | timedelta, **keys: Any) -> Callable[[F], F]:
        """For a function of the same arguments that returns this operation's objects, or raises.

        `settle` is the longest that an effect can take to show there.
        """
        return self._add("lookup", {**_LIST, "match": _MATCH, "settle": settle, **keys})

    def precondition(self, **keys: Any) -> Callable[[F], F]:
        """For a function of the same arguments that returns the target, as `response.json`."""
        return self._add("precondition", keys)

    def status(self, **keys: Any) -> Callable[[F], F]:
        """For a function of `object_id` that returns that object."""
        return self._add("status", keys)

    def statement(self, *, tag: str, **keys: Any) -> Callable[[F], F]:
        """For a function of `start` and `end`, in seconds since 1970, that returns all objects made
        in between. `tag` is the field that holds an object's tag.
        """
        field = tag if tag.startswith(("item.", "item[")) else f"item.{tag}"
        return self._add("statement", {**_LIST, "tag": field, **keys})

    @property
    def contract(self) -> dict[str, Any]:
        contract: dict[str, Any] = _with_durations(self._contract)
        return contract

    @property
    def offers(self) -> list[str]:
        arguments = [f"args.{name}" for name in self.parameters.schema["properties"]]
        key = ["idempotency"] if self._contract.get("idempotency") else []
        return [*self.functions, *key, *arguments]

    def revision_of(self, function: str) -> str:
        return str(self._contract[function]["revision"])

    def _add(self, section: str, keys: dict[str, Any]) -> Callable[[F], F]:
        def add(function: F) -> F:
            if section in self.functions:
                raise ValueError(f"{self.name} has a {section} already.")
            self._require_arguments(section, function)
            self.functions[section] = function
            self._contract[section] = {**keys, "revision": _revision(function)}
            return function

        return add

    def _require_arguments(self, section: str, function: Callable[..., Any]) -> None:
        names = OWN_ARGUMENTS.get(section) or self.parameters.schema["properties"]
        try:
            inspect.signature(function).bind(**dict.fromkeys(names))
        except TypeError as error:
            detail = f"The {section} of {self.name} must take ({', '.join(names)}): {error}."
            raise TypeError(detail) from None


def _revision(function: Callable[..., Any]) -> str:
    """Of the function without its decorators, whose options are in the contract already."""
    try:
        lines = [line.strip() for line in inspect.getsourcelines(function)[0]]
    except (OSError, TypeError):
        return ""
    first = next((n for n, line in enumerate(lines) if line.startswith(("def ", "async def "))), 0)
    return sha256("\n".join(lines[first:]).encode()).hexdigest()[:12]


def _with_durations(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _with_durations(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [_with_durations(member) for member in value]
    return f"{value // timedelta(milliseconds=1)}ms" if isinstance(value, timedelta) else value
