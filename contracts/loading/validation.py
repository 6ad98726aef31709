"""From a document to a Contract, or to everything that is wrong with it."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from contracts import settings
from contracts.answers import Outcome
from contracts.format import Contract, answer_paths, transports
from contracts.format.base import Location, Section, walk
from contracts.format.contract import model_for
from contracts.loading.statements import statement_mistakes
from contracts.schemas import Path, Shape, require_sound, with_null_types
from contracts.spelling import dotted, suggestion
from contracts.templates import Compiled, TemplateMistake

Mistake = tuple[Location, str]

OPERATION_FIELDS = ("id", "tag", "created_at", "created_epoch", "on_behalf_of")
# Stripe, GitHub, Slack and AWS keys, and PEM private keys.
_WELL_KNOWN_CREDENTIAL = re.compile(
    r"\b([sr]k_live_\w{10}|gh[pousr]_\w{30}|github_pat_\w{20}|xox[abp]-\d{6}|AKIA[A-Z0-9]{16})"
    r"|PRIVATE KEY-----"
)
_PLAIN_WORDS = {
    "missing": "is required",
    "model_type": "must be a mapping of keys to values",
    "dict_type": "must be a mapping of keys to values",
    "tuple_type": "must be a list",
    "string_type": "must be text; put it in quotes",
}


class Invalid(Exception):
    def __init__(self, mistakes: list[Mistake]) -> None:
        super().__init__(mistakes)
        self.mistakes = mistakes


def build(document: dict[str, Any], objection: Callable[..., Any] | None = None) -> Contract:
    """Enough for a document that was validated when it was stored."""
    contract = _model(document).model_validate(document, context=objection)
    contract._document = document
    return contract


def validate(document: Any) -> Contract:
    """Raises Invalid."""
    if not isinstance(document, dict):
        raise Invalid([((), "a contract is a mapping with name, effect, arguments and call")])
    mistakes = list(_written_credentials(document))
    try:
        contract = build(document, _objection_to_reading(document))
    except ValidationError as error:
        model = _model(document)
        mistakes += [found for details in error.errors() for found in _explain(details, model)]
        raise Invalid(mistakes) from None
    mistakes += _unknown_names(contract, (), {"args", "operation"})
    mistakes += _unknown_arguments(contract)
    mistakes += _bad_filters(contract)
    mistakes += _contradictions(contract)
    mistakes += statement_mistakes(contract)
    mistakes += _unfit_account(contract)
    mistakes += _kept_in_the_clear(contract)
    mistakes += _unmasked_by_the_result(contract)
    mistakes += settings.mistakes_in(contract)
    mistakes += transports.find(contract.transport).check(contract)
    if mistakes:
        raise Invalid(mistakes)
    # Settled here, and not in `build`, so that a stored version keeps its meaning.
    if (arguments := with_null_types(contract.arguments)) != contract.arguments:
        return validate(
            {k: arguments if k.lower() == "arguments" else v for k, v in document.items()}
        )
    return contract


def _model(document: dict[str, Any]) -> type[Contract]:
    known = transports.names()
    named = [key.lower() for key in document if key.lower() in known]
    if len(named) > 1:
        raise Invalid([((named[1],), f"a contract has one connection, and `{named[0]}` is first")])
    name = named[0] if named else known[0]
    try:
        return model_for(name)
    except (ImportError, AttributeError) as error:
        raise Invalid([((name,), f"this transport cannot be loaded: {error}")]) from None


def _objection_to_reading(document: dict[str, Any]) -> Callable[[Path], str | None]:
    """Runs while each template is compiled, so that it is reported with all other mistakes."""
    shape = None
    if isinstance(schema := document.get("arguments", document.get("Arguments")), dict):
        with suppress(TemplateMistake):
            shape = Shape.of(require_sound(schema))

    def objection(path: Path) -> str | None:
        if path[0] == "args" and shape and (text := shape.objection(path[1:])):
            return f"{dotted(path)}: {text}"
        if path[0] == "operation" and len(path) > 1 and path[1] not in OPERATION_FIELDS:
            return f"there is no operation.{path[1]}; there are {', '.join(OPERATION_FIELDS)}"
        return None

    return objection


def _explain(details: ErrorDetails, model: type[Section]) -> Iterator[Mistake]:
    at, cause = details["loc"], details.get("ctx", {}).get("error")
    if isinstance(cause, TemplateMistake):
        yield from (((*at, *within), message) for within, message in cause.found)
    elif details["type"] == "extra_forbidden":
        yield at, f"is not a known key{suggestion(at[-1], _keys_beside(at, model))}"
    else:
        message = str(cause or _PLAIN_WORDS.get(details["type"], details["msg"]))
        yield at, re.sub(r"^\w+ should", "must", message)


def _keys_beside(at: Location, model: type[Section]) -> list[str]:
    for key in at[:-1]:
        if field := model.model_fields.get(str(key)):
            model = next(_sections_in(field.annotation), model)
    return model.key_names()


def _sections_in(annotation: Any) -> Iterator[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for inner in get_args(annotation):
        yield from _sections_in(inner)


def _written_credentials(document: dict[str, Any]) -> Iterator[Mistake]:
    for at, value in walk(document):
        if isinstance(value, str) and _WELL_KNOWN_CREDENTIAL.search(value):
            yield at, "looks like a credential; contracts are stored and shown, so use ${NAME}"


def _unknown_names(value: Any, at: Location, names: set[str]) -> Iterator[Mistake]:
    if isinstance(value, Compiled):
        for path, within in value.reads:
            if path[0] not in names:
                known = ", ".join(sorted(names))
                yield (*at, *within), f"`{path[0]}` means nothing here; there are {known}"
    elif isinstance(value, Section):
        if at == ("webhook",):
            # An event is read before anyone knows whose it is.
            names = set()
        for name, key in zip(type(value).model_fields, value.key_names(), strict=True):
            added = (*value.scope.get("*", ()), *value.scope.get(key, ()))
            yield from _unknown_names(getattr(value, name), (*at, key), names.union(added))
    elif isinstance(value, dict | list | tuple):
        for place, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _unknown_names(member, (*at, place), names)


def _unknown_arguments(contract: Contract) -> Iterator[Mistake]:
    lists: dict[Location, tuple[str, ...]] = {
        ("immaterial",): contract.immaterial,
        ("sensitive",): contract.sensitive,
        ("duplicates", "same"): contract.duplicates.names if contract.duplicates else (),
        ("approval", "editable"): contract.approval.editable if contract.approval else (),
    }
    for at, names in lists.items():
        for index, name in enumerate(names):
            path = tuple(name.split(".")) if at == ("sensitive",) else (name,)
            if objection := contract.shape.objection(path, through_lists=True):
                yield (*at, index), objection


def _bad_filters(contract: Contract) -> Iterator[Mistake]:
    at = ("duplicates", "same")
    try:
        filters = contract.duplicates.filters if contract.duplicates else {}
    except TemplateMistake as mistake:
        yield at, str(mistake)
    else:
        yield from _unknown_names(list(filters.values()), at, {"value"})


def _contradictions(contract: Contract) -> Iterator[Mistake]:
    lookup, status, webhook = contract.lookup, contract.status, contract.webhook
    if status and not contract.call.object_id and not lookup:
        yield ("status",), "needs `call.object_id`, to know which object to read"
    if status and not status.outcomes and not lookup:
        yield ("status", "outcomes"), "is required where there is no lookup to take them from"
    if webhook and not webhook.outcomes and not (lookup and lookup.outcomes):
        yield ("webhook", "outcomes"), "is required where the lookup has none to take"
    if contract.recheck and not (lookup or status):
        yield ("recheck",), "needs a `lookup` or a `status` to look with"
    if lookup and lookup.max_age and lookup.max_age <= lookup.settle:
        yield ("lookup", "max_age"), "must be longer than `settle`"
    if contract.approval and contract.approval.tiers and contract.amount is None:
        yield ("approval", "tiers"), "needs the contract's `amount`, to know what to compare"
    tiers = contract.approval.tiers if contract.approval else ()
    if contract.currency is None and any(tier.currency for tier in tiers):
        yield ("approval", "tiers"), "a tier's `currency` needs the contract's `currency`"
    for index, rule in enumerate(contract.call.outcomes):
        if rule.outcome in (Outcome.FAILED, Outcome.RETRY) and not (rule.status or rule.when):
            yield (
                ("call", "outcomes", index),
                f"`{rule.outcome}` says that nothing was done, so it needs `status` or `when`",
            )


def _unfit_account(contract: Contract) -> Iterator[Mistake]:
    """Its name is stored and shown, and a key's replay must be for the same account."""
    for kind in ("sensitive", "immaterial"):
        for name in getattr(contract, kind):
            if contract.account and contract.account.mentions("args", *name.split(".")):
                yield ("account",), f"cannot read `{name}`, which is `{kind}`"


def _kept_in_the_clear(contract: Contract) -> Iterator[Mistake]:
    """Budgets sum amounts, and events are matched by object id, so neither can be encrypted."""
    amount, object_id = contract.amount, contract.call.object_id
    for name in contract.sensitive:
        if amount and amount.mentions("args", *name.split(".")):
            yield ("amount",), f"is stored unencrypted, so it cannot read the sensitive `{name}`"
        if contract.currency and contract.currency.mentions("args", *name.split(".")):
            yield ("currency",), f"is stored unencrypted, so it cannot read the sensitive `{name}`"
    for name in contract.sensitive_in_answers:
        if object_id and object_id.mentions(*answer_paths.BODY, *name.split(".")):
            yield ("call", "object_id"), f"is stored unencrypted, and `{name}` is sensitive"


def _unmasked_by_the_result(contract: Contract) -> Iterator[Mistake]:
    """A sensitive field is known by its place, which a reshaped answer loses."""
    if (result := contract.call.result) is None:
        return
    for name in contract.sensitive_result:
        for path, _ in result.reads:
            place = answer_paths.within_body(path)
            rest = None if place is None else answer_paths.beneath(name, place)
            if path == ("response", "text") or not (rest is None or (rest and result.path)):
                advice = "keep the object that holds it, as in `result: response.json.order`"
                yield ("call", "result"), f"takes the sensitive `{name}` out of its place; {advice}"
                return
