"""A whole contract."""

import json
import re
from datetime import timedelta
from enum import StrEnum
from functools import cache, cached_property
from hashlib import sha256
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, create_model

from contracts.format import answer_paths, transports
from contracts.format.approval import Approval
from contracts.format.base import (
    AnyCase,
    Expression,
    OneOrMany,
    PositiveDuration,
    Section,
    Template,
    TextTemplate,
)
from contracts.format.call import CallSection, Idempotency
from contracts.format.currency import Currency
from contracts.format.pacing import Duplicates, Limits, Reconcile, Retry
from contracts.format.reads import Author, Listing, Lookup, Precondition, Statement, Status
from contracts.format.recovery import Compensation, Recovery
from contracts.format.sandbox import Sandbox, sandbox_model
from contracts.format.sources import Source
from contracts.format.webhook import Webhook
from contracts.schemas import ArgumentSchema, Shape
from foundation.shapes import NO_SOURCE


class EffectKind(StrEnum):
    READ = "read"
    WRITE = "write"
    FINANCIAL = "financial"
    DESTRUCTIVE = "destructive"
    PERMISSION = "permission"
    COMMUNICATION = "communication"


class Guarantee(StrEnum):
    READ = "read"
    KEYED = "keyed"
    VERIFIED = "verified"
    UNVERIFIABLE = "unverifiable"


class Claim(StrEnum):
    """What a contract says of its provider, and a resend may rest on."""

    LOOKUP = "lookup"
    KEY = "key"


def _tool_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,127}", name):
        raise ValueError("must be up to 128 letters, digits, dots, dashes and underscores")
    return name


def _with_braces(text: Any) -> Any:
    """Written as `amount` is, it would name one account of that very name."""
    is_bare = isinstance(text, str) and re.fullmatch(r"(args|operation)\.[\w.]+", text)
    return f"{{{{ {text} }}}}" if is_bare else text


Names = Annotated[tuple[str, ...], OneOrMany]
_OR_FALSE = BeforeValidator(
    lambda rule: None if rule is False else rule,
    json_schema_input_type=Duplicates | Literal[False] | None,
)


class Contract(Section):
    """One tool: what agents may ask, how it is sent, and how the outcome is established."""

    scope = {"compensation": ("result",), "recovery": ("result", "object_id")}
    # The name of its connection section. `model_for` makes a subclass for each.
    transport: ClassVar[str]
    _document: dict[str, Any] = PrivateAttr()
    _source: Source = PrivateAttr(default_factory=Source)

    name: Annotated[str, AfterValidator(_tool_name)]
    description: str = ""
    summary: TextTemplate | None = None
    """The headline that people see."""
    owner: str = ""
    runbook: str = ""
    """What an operator should do with a case of this tool."""
    effect: Annotated[EffectKind, AnyCase]
    arguments: ArgumentSchema
    """JSON Schema. Arguments that it does not name are refused."""
    immaterial: Names = ()
    """Arguments left out of the fingerprint."""
    sensitive: Names = ()
    """Arguments, as dotted paths, that are encrypted and masked."""
    sensitive_result: Names = ()
    """The same, in the provider's answer."""
    account: Annotated[TextTemplate | None, BeforeValidator(_with_braces)] = None
    """The name of the account whose values `${account.NAME}` reads."""
    amount: Expression | None = None
    """What budgets sum and approval tiers compare."""
    currency: Currency | None = None
    """A code such as usd, or an expression. `amount` is then in that currency's minor unit."""
    target: Template | None = None
    """Operations on one target run one at a time."""
    duplicates: Annotated[Duplicates | None, _OR_FALSE] = None
    """False if identical calls are meant, even while one of them is in doubt."""
    call: CallSection
    idempotency: Idempotency | None = None
    lookup: Lookup | None = None
    status: Status | None = None
    statement: Statement | None = None
    webhook: Webhook | None = None
    precondition: Precondition | None = None
    recheck: Annotated[tuple[PositiveDuration, ...], OneOrMany] = ()
    """How long after success to look again."""
    retry: Retry = Field(default_factory=Retry)
    reconcile: Reconcile = Field(default_factory=Reconcile)
    limits: Limits = Field(default_factory=Limits)
    approval: Approval | None = None
    compensation: Compensation | None = None
    recovery: Recovery = Field(default_factory=Recovery)
    sandbox: Sandbox | None = None

    @property
    def document(self) -> dict[str, Any]:
        """The contract as written, which is what a version stores."""
        return self._document

    @property
    def source(self) -> Source:
        """Where its settings get their values."""
        return self._source

    @property
    def connection(self) -> Section:
        connection: Section = getattr(self, self.transport)
        return connection

    @cached_property
    def shape(self) -> Shape:
        return Shape.of(self.arguments)

    @cached_property
    def guarantee(self) -> Guarantee:
        if self.effect is EffectKind.READ:
            return Guarantee.READ
        if self.idempotency:
            return Guarantee.KEYED
        if self.lookup and self.lookup.proves_absence:
            return Guarantee.VERIFIED
        return Guarantee.UNVERIFIABLE

    @cached_property
    def repeats_are_meant(self) -> bool:
        return any(k.lower() == "duplicates" and v is False for k, v in self.document.items())

    @cached_property
    def claims(self) -> dict[Claim, str]:
        """Each with a hash of the sections that make it, as written."""
        written = {key.lower(): section for key, section in self.document.items()}
        sections = {
            Claim.LOOKUP: "lookup" if self.lookup and self.lookup.proves_absence else "",
            Claim.KEY: "idempotency" if self.idempotency else "",
        }

        def digest(section: str) -> str:
            made_of = {name: written.get(name) for name in (self.transport, "call", section)}
            return sha256(json.dumps(made_of, sort_keys=True).encode()).hexdigest()

        is_read = self.effect is EffectKind.READ
        return {claim: digest(name) for claim, name in sections.items() if name and not is_read}

    @property
    def timeout(self) -> timedelta:
        return self.call.timeout

    def timeout_of(self, read: Lookup | Statement | Status | Precondition | None) -> timedelta:
        if read is None:
            return timedelta()
        return read.timeout or self.timeout * (3 if isinstance(read, Listing) else 1)

    @property
    def read_timeout(self) -> timedelta:
        """The longest that one check or one precondition read can take."""
        check = self.timeout_of(self.status) + self.timeout_of(self.lookup)
        return max(check, self.timeout_of(self.precondition))

    @cached_property
    def sensitive_in_answers(self) -> tuple[str, ...]:
        """`sensitive_result`, for a whole answer as for an object taken out of one."""
        call = self.call
        id_path = call.object_id.path if call.object_id else None
        holders = (
            call.result,
            call.object,
            self.status and self.status.object,
            self.lookup and self.lookup.items,
            self.statement and self.statement.items,
        )
        paths = [id_path and id_path[:-1], *(holder.path for holder in holders if holder)]
        places = [place for path in paths if (place := answer_paths.within_body(path))]
        return tuple(dict.fromkeys(answer_paths.spellings(self.sensitive_result, places)))

    @cached_property
    def item_id(self) -> Expression:
        """The id of an object that a lookup or an event shows."""
        if self.lookup and self.lookup.object_id:
            return self.lookup.object_id
        path = self.call.object_id and self.call.object_id.path
        in_body = path and path[:2] == ("response", "json") and len(path) > 2
        return Expression(f"item[{path[-1]!r}]" if path and in_body else "item.id")


@cache
def model_for(name: str) -> type[Contract]:
    """The format with one transport's connection section and request keys."""
    transport = transports.find(name)

    def with_request(section: type[Section], **fields: Any) -> Any:
        return create_model(
            f"{name.title()}{section.__name__}",
            __base__=(section, transport.request_model),
            __doc__=section.__doc__,
            __cls_kwargs__=NO_SOURCE,
            **fields,
        )

    connection = transport.connection_model
    needs_keys = any(field.is_required() for field in connection.model_fields.values())
    author = (with_request(Author) | None, None)
    lookup = with_request(Lookup, author=author)
    sections: dict[str, Any] = {
        name: (connection, ... if needs_keys else Field(default_factory=connection)),
        "call": (with_request(CallSection), ...),
        "lookup": (lookup | None, None),
        "status": (with_request(Status) | None, None),
        "statement": (with_request(Statement, author=author) | None, None),
        "precondition": (with_request(Precondition) | None, None),
        "sandbox": (sandbox_model(name, connection, lookup) | None, None),
    }
    model = create_model(
        f"{name.title()}Contract",
        __base__=Contract,
        __doc__=Contract.__doc__,
        __cls_kwargs__=NO_SOURCE,
        **sections,
    )
    model.transport = name
    return model
