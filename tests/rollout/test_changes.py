"""Which changes to a contract are weakenings."""

import json
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import connectors
from contracts import loading
from contracts.arguments import prepare
from contracts.changes import differences, keys, templates, weakenings
from contracts.format import transports
from contracts.format.base import Section
from contracts.format.contract import model_for
from contracts.templates import Expression, TemplateFailure
from foundation.errors import Refusal
from tests.support import caches
from tests.support.tools import KEYED, VERIFIED, sandbox_contract


def contract(base=KEYED, **changes):
    return caches.parse(sandbox_contract(base, **changes))


def amount(**keywords):
    return {"arguments": {"properties": {"amount": keywords}}}


def tiers(*written, **policy):
    return {"approval": {"tiers": list(written), **policy}}


def when(condition):
    return {"approval": {"when": condition}}


def field(schema):
    return {"arguments": {"properties": {"extra": schema}}}


def in_two_currencies(dollars, won, approvers=2):
    usd = {"above": dollars, "currency": "usd", "approvers": approvers}
    return {"currency": "args.note", **tiers(usd, {"above": won, "currency": "krw"})}


def twins(**rule):
    return {"duplicates": {"same": ["charge"], **rule}}


# The key that is named, then a stricter contract and a looser one. Each is safe the other way.
ORDERED = [
    ("idempotency", {}, {"idempotency": None}),
    ("idempotency.window", {}, {"idempotency": {"window": "48h"}}),
    ("idempotency.margin", {}, {"idempotency": {"margin": "1s"}}),
    ("lookup", {}, dict.fromkeys(("lookup", "status", "webhook"))),
    ("lookup.settle", {}, {"lookup": {"settle": "1s"}}),
    ("lookup.max_age", {"lookup": {"max_age": "1d"}}, {}),
    ("lookup.proves_absence", {}, {"lookup": {"proves_absence": False}}),
    ("approval.when", {}, {"approval": {"when": False}}),
    ("approval.when", {"approval": None}, {}),
    ("approval.when", when("args.amount > 5"), {}),
    ("approval.when", when("args.amount >= 10000"), {}),
    ("approval.when", when("args.amount < 5"), when("args.amount <= 4.5")),
    ("approval.when", when("args.note == 'x' or args.amount > 9000"), {}),
    ("approval.when", {}, when("args.amount > 10000 and args.note != 'ok'")),
    ("approval.when", when("args.note and args.amount > 5"), when("args.note and args.amount > 6")),
    ("approval.when", when("args.note in ['a', 'b']"), when("args.note in ['b']")),
    ("approval.tiers", in_two_currencies(50, 900), in_two_currencies(60, 900)),
    ("approval.tiers", in_two_currencies(50, 900), in_two_currencies(50, 900, approvers=1)),
    ("currency", {}, {"currency": None}),
    ("duplicates.same", twins(same="charge | lower"), twins()),
    ("arguments.extra.items", field({"items": {"maximum": 1}}), field({})),
    ("arguments.extra.a", field({"properties": {"a": {"type": "string"}}}), field({})),
    (
        "precondition.when",
        {"precondition": {"path": "/"}},
        {"precondition": {"path": "/", "when": "args.note"}},
    ),
    ("approval.when", {"approval": None}, {"approval": None, "effect": "write"}),
    ("approval.approvers", {"approval": {"approvers": 2}}, {}),
    ("approval.groups", {"approval": {"groups": ["a"]}}, {}),
    ("approval.groups", {"approval": {"groups": ["a"]}}, {"approval": {"groups": ["a", "b"]}}),
    ("approval.valid_for", {}, {"approval": {"valid_for": "2h"}}),
    ("approval.require_on_behalf_of", {"approval": {"require_on_behalf_of": True}}, {}),
    ("approval.tiers", tiers({"above": 50, "approvers": 2}), {}),
    ("approval.tiers", tiers({"above": 50, "approvers": 2}), tiers({"above": 60, "approvers": 2})),
    ("approval.tiers", tiers({"above": 50, "groups": "cfo"}), tiers({"above": 50})),
    (
        "approval.tiers",
        tiers(when=True, approvers=2),
        tiers({"above": 50, "approvers": 1}, when=True, approvers=2),
    ),
    ("duplicates", twins(), {}),
    ("duplicates", {}, {"duplicates": False}),
    ("duplicates.then", twins(), twins(then="ask")),
    ("duplicates.within", twins(), twins(within="1h")),
    ("duplicates.same", twins(), twins(same=["charge", "amount"])),
    ("target", {"target": "{{ args.charge }}"}, {}),
    ("sensitive", {"sensitive": ["note"]}, {}),
    ("sensitive_result", {"sensitive_result": ["card"]}, {"sensitive_result": ["card.number"]}),
    ("precondition", {"precondition": {"path": "/v1/charges"}}, {}),
    ("statement", {}, {"statement": None}),
    ("statement.every", {}, {"statement": {"every": False}}),
    ("approval.editable", {}, {"approval": {"editable": ["amount"]}}),
    ("recheck", {"recheck": "1h"}, {}),
    ("webhook.tolerance", {}, {"webhook": {"tolerance": "1d"}}),
    ("arguments.amount.maximum", amount(maximum=10), amount(maximum=11)),
    ("arguments.amount.maximum", amount(maximum=10), {}),
    ("arguments.amount.minimum", {}, amount(minimum=0)),
    ("arguments.amount.type", {}, amount(type="number")),
    ("arguments.amount.enum", amount(enum=[1]), amount(enum=[1, 2])),
    ("arguments.charge", {}, {"arguments": {"required": ["amount"]}}),
    ("arguments.extra", {}, {"arguments": {"properties": {"extra": {"type": "string"}}}}),
]
# Neither can be shown to be the stricter.
UNORDERED = [
    ("approval.when", {}, when("args.amount < 5")),
    ("approval.when", {}, when("args.amount / 100 > 5000")),
    ("approval.when", when("args.note in ['a']"), when("args.note not in ['a', 'b']")),
    # Without a note, the first cannot be evaluated, and so asks.
    ("approval.when", when("args.note > 'a' and args.amount > 5"), when("args.amount > 5")),
    ("duplicates.same", twins(same="charge | lower"), twins(same="charge | trim")),
    ("call.form", {}, {"call": {"form": {"charge": " {{ args.charge }}"}}}),
    ("arguments.extra.a.default", *(field({"properties": {"a": {"default": n}}}) for n in (1, 2))),
    ("currency", {"currency": "usd"}, {"currency": "krw"}),
    ("account", {}, {"account": "{{ args.charge }}"}),
    ("amount", {}, {"amount": "args.amount / 100"}),
    ("target", {"target": "{{ args.charge }}"}, {"target": "{{ args.amount }}"}),
    ("http.base_url", {}, {"http": {"base_url": "${OTHER_URL}"}}),
    ("http.headers", {}, {"http": {"headers": {"Authorization": "Bearer ${OTHER_KEY}"}}}),
    ("sandbox.http.base_url", {}, {"sandbox": {"http": {"base_url": "${PAYMENTS_URL}"}}}),
    ("call.path", {}, {"call": {"path": "/v1/payouts"}}),
    ("call.outcomes", {}, {"call": {"outcomes": [{"status": 500, "is": "failed"}]}}),
    ("lookup.match", {}, {"lookup": {"match": "item.tag == operation.id"}}),
    ("compensation", {}, {"compensation": None}),
    ("arguments.amount.default", amount(default=1), amount(default=2)),
    ("arguments.amount.multipleOf", amount(multipleOf=2), amount(multipleOf=3)),
    ("arguments.amount.not", amount(**{"not": {"const": 1}}), amount(**{"not": {"const": True}})),
]


def names(key, sentences):
    return any(sentence.startswith(f"`{key}` ") for sentence in sentences)


@pytest.mark.parametrize(("key", "stricter", "looser"), ORDERED)
def test_a_weakening_is_named_and_its_reverse_is_none(key, stricter, looser):
    assert names(key, weakenings(contract(**stricter), contract(**looser)))
    assert weakenings(contract(**looser), contract(**stricter)) == []
    assert differences(contract(**looser), contract(**stricter))


@pytest.mark.parametrize(("key", "one", "other"), UNORDERED)
def test_what_cannot_be_ordered_weakens_both_ways(key, one, other):
    assert names(key, weakenings(contract(**one), contract(**other)))
    assert names(key, weakenings(contract(**other), contract(**one)))


def test_changes_are_told_in_words():
    new = contract(VERIFIED, owner="treasury", lookup={"settle": "1s"}, **amount(maximum=500))
    assert list(map(str, differences(contract(VERIFIED, owner="payments"), new))) == [
        "`owner` changes from `payments` to `treasury`.",
        "`arguments.amount.maximum` is set to 500.",
        "`lookup.settle` changes from 3s to 1s: an effect that is slow to show may be made again.",
    ]
    assert weakenings(contract(), contract(idempotency=None))[0] == (
        "The guarantee falls from keyed to verified: less is promised."
    )


def test_calling_a_write_a_read_is_a_weakening():
    bare = dict.fromkeys(("idempotency", "compensation", "approval", "statement"))
    assert names("effect", weakenings(contract(**bare), contract(**bare, effect="read")))


def test_a_lax_tier_in_one_currency_is_not_hidden_by_another():
    policy = {"currency": "args.note", "approval": {"when": True, "approvers": 2}}
    added = [{"above": 9, "currency": code, "approvers": n} for code, n in (("usd", 1), ("eur", 3))]
    new = contract(**policy | tiers(*added, when=True, approvers=2))
    assert names("approval.tiers", weakenings(contract(**policy), new))


def test_a_limit_that_is_kept_under_an_extension_is_no_note():
    def limited(most):
        limits = {"x-shared": {"amount": {"maximum": most}}}
        return contract(arguments=limits | amount(**{"$ref": "#/x-shared/amount"})["arguments"])

    assert weakenings(limited(10), limited(10**9))


def test_naming_one_currency_for_a_tool_that_takes_any_is_a_weakening():
    takes_any = {"arguments": {"properties": {"currency": {}}}}
    before = contract(**takes_any, currency=None)
    assert weakenings(before, contract(**takes_any, currency="args.currency")) == []
    assert names("currency", weakenings(before, contract(**takes_any, currency="usd")))


def test_a_first_approval_may_have_any_terms():
    before = contract(effect="write", approval=None)
    assert weakenings(before, contract(effect="write", approval={"valid_for": "9h"})) == []


def test_respelling_and_writing_defaults_out_changes_nothing():
    respelled = contract(
        effect="Financial",
        currency="USD",
        immaterial="note",
        idempotency={"window": "1d", "margin": "60m"},
        approval={"when": "{{ (args.amount>10_000) }}", "approvers": None},
        call={"form": {"charge": "{{args.charge}}"}},
        retry={"attempts": 5},
    )
    assert differences(contract(), respelled) == []


def test_shipped_contracts_differ_from_each_other_and_not_from_themselves():
    folder = Path(connectors.__file__).parent / "shipped"
    for old, same in zip(loading.load(folder), shipped := loading.load(folder), strict=True):
        assert differences(old, same) == []
        assert all(weakenings(old, other) for other in shipped if other is not same)


def _sections_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for inner in get_args(annotation):
        yield from _sections_in(inner)


def unclassed(section, transport, at=""):
    for name, field in section.model_fields.items():
        key = field.alias or name
        if key != transport and not keys.judge_of(section, key):
            yield f"{at}{key}"
        for inner in _sections_in(field.annotation):
            yield from unclassed(inner, transport, f"{at}{key}.")


def test_every_key_of_every_transport_is_classed():
    ours = [n for n in transports.names() if type(transports.find(n)).__module__[:6] != "tests."]
    missing = {key for name in ours for key in unclassed(model_for(name), name)}
    assert len(ours) >= 5
    assert not missing, "Class these as safe or weakening in contracts/changes/keys.py."


@pytest.mark.parametrize(
    ("entry", "key"),
    [
        (("Contract", "owner"), "owner"),
        (("Tier", "groups"), "approval.tiers.groups"),
        (("OAuth2", "audience"), "sandbox.http.oauth2.audience"),
        (("Style", "explode"), "lookup.author.styles.query.explode"),
    ],
)
def test_an_unclassed_key_is_found_at_any_depth(monkeypatch, entry, key):
    monkeypatch.delitem(keys.JUDGES, entry)
    assert key in set(unclassed(model_for("http"), "http"))


def test_a_change_to_an_unclassed_key_is_a_weakening(monkeypatch):
    assert not weakenings(contract(), contract(owner="treasury"))
    monkeypatch.delitem(keys.JUDGES, ("Contract", "owner"))
    assert weakenings(contract(), contract(owner="treasury"))


VALUES = [0, 1, 2, 3, 1.5, "", "a", "abc", True, [], [1], [1, 1], ["a"], {}, {"a": 1}, {"b": "a"}]
KEYWORDS = {
    "type": ["integer", "number", "string", "object", "array", ["string", "integer"]],
    "minimum": [1, 2],
    "exclusiveMaximum": [1, 3],
    "maxLength": [1, 3],
    "enum": [[1], [1, "a"], [True]],
    "uniqueItems": [True, False],
    "required": [["a"], ["b"]],
    "properties": [{}, {"a": {}}, {"a": {"type": "string"}}, {"a": {}, "b": {}}],
    "additionalProperties": [True, False, {"type": "string"}, {"type": ["string", "integer"]}],
    "items": [{}, {"type": "string"}, {"type": "integer", "minimum": 2}],
    "anyOf": [[{"minimum": 1}, {"properties": {"b": {}}}], [{"minimum": 2}, {"properties": {}}]],
    "not": [{"$ref": "#/$defs/other"}],
}
keywords = st.sampled_from([(key, value) for key in KEYWORDS for value in KEYWORDS[key]])


def taking(schema, floor):
    arguments = {"properties": {"x": schema}, "$defs": {"other": {"minimum": floor}}}
    call = {"http": {"base_url": "${PAYMENTS_URL}"}, "call": {"path": "/"}}
    return loading.parse(
        json.dumps({"name": "t", "effect": "write", "arguments": arguments} | call)
    )


def accepted(tool, value):
    """Only values that pass as they are: text that is read as a number is that number."""
    try:
        return prepare(tool, {"x": value}) == {"x": value}
    except Refusal:
        return False


def joined(parts):
    return st.tuples(parts, st.sampled_from(["and", "or"]), parts).map(
        lambda words: f"({' '.join(words)})"
    )


TESTS = ["args.a > 1", "args.a >= 1", "args.a > 2", "args.a < 2", "args.b > 1", "args.b in [1, 2]"]
conditions = st.recursive(st.sampled_from(TESTS), joined, max_leaves=3).map(Expression)
CALLS = [{"a": a, "b": b} for a in (0, 1, 2, 3, "text") for b in (0, 2, 3, "text")]


def asks(condition, arguments):
    try:
        return bool(condition.evaluate({"args": arguments}))
    except TemplateFailure:
        return True


@settings(max_examples=200, derandomize=True, deadline=None)
@given(conditions, conditions)
def test_a_condition_that_is_called_safe_lets_no_call_through_that_waited(old, new):
    if templates.covers(new, old):
        assert [each for each in CALLS if asks(old, each) and not asks(new, each)] == []


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.lists(keywords, max_size=3), keywords, st.booleans(), st.sampled_from([2, 2, 2, 3]))
def test_a_schema_that_is_called_safe_admits_nothing_new(shared, edit, backwards, floor):
    pair = [taking(dict(shared), 2), taking(dict([*shared, edit]), floor)]
    old, new = reversed(pair) if backwards else pair
    if not weakenings(old, new):
        assert [v for v in VALUES if accepted(new, v) and not accepted(old, v)] == []
