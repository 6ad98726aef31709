"""What counts as the same call, and what a request is made of."""

import json
from decimal import Decimal

import pytest
from django.conf import settings

from connectors.preview import preview
from connectors.python import Succeeded
from foundation import exact_json
from foundation.errors import Refusal
from operations import fingerprints
from operations.models import Operation
from tenants import vault
from tests.contracts.samples import contract, mistakes, text

LONG = "2.123456789012345678"
ARGUMENTS = {"properties": {"name": {}, "labels": {"type": "array"}}}
given = []


def apply(world, **sections):
    world.apply(text(arguments=ARGUMENTS, **sections))
    return "things.make"


def refused(world, *call, **options):
    with pytest.raises(Refusal) as refusal:
        world.submit(*call, **options)
    return refusal.value.code.name


def test_filters_say_what_counts_as_a_twin(world):
    tool = apply(world, duplicates={"same": ["name | trim | lower", "labels|sort"]})
    world.submit(tool, {"name": "example-org", "labels": ["a", "b"]})
    twin = {"name": "Example-Org ", "labels": ["b", "a"]}
    assert refused(world, tool, twin) == "duplicate_intent"
    world.submit(tool, {"name": "other-org", "labels": ["a", "b"]})

    for unfit in ({"name": "example-org"}, {"labels": [1, "a"]}):
        world.submit(tool, unfit)
        assert refused(world, tool, unfit) == "duplicate_intent"


def test_a_twin_is_found_from_before_the_rule_had_filters(world):
    world.submit(apply(world, duplicates={"same": "name"}), {"name": "Example-Org"})
    tool = apply(world, duplicates={"same": "name | lower"})
    assert refused(world, tool, {"name": "Example-Org"}) == "duplicate_intent"


def test_filters_say_what_counts_as_one_target(world):
    tool = apply(world, target="org:{{ args.name | lower }}")
    names = ("example-org", "Example-Org", "other")
    first, second, other = (world.submit(tool, {"name": name}).target_hash for name in names)
    assert first == second != other


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [("name | lowr", "no filter `lowr`"), ("nme | lower", "`name`"), ("name | trim(x)", "`x`")],
)
def test_a_mistake_in_a_filter_is_reported(entry, complaint):
    [mistake] = mistakes(text(duplicates={"same": [entry]}))
    assert complaint in mistake


def test_every_digit_counts_for_a_key_and_no_spelling_does(world):
    tool = apply(world)
    world.submit(tool, {"name": float(LONG)}, key="rounded")
    assert refused(world, tool, f'{{"name": {LONG}}}', key="rounded") == "idempotency_conflict"
    first = world.submit(tool, {"name": 10**23}, key="large")
    assert world.submit(tool, '{"name": 1.0e23}', key="large") == first


@pytest.mark.parametrize(
    "number", [LONG, "19.99", "1e22", "1e23", "1e-7", "1.00000000000000000001"]
)
def test_what_the_first_release_stored_is_still_a_repeat_and_a_twin(world, number):
    tool, written = apply(world, duplicates={"same": "name"}), f'{{"name": {number}}}'
    op = world.submit(tool, written, key="k")
    as_floats = {"name": 1} if float(number) == 1 else json.loads(written)

    def stored(purpose, *values):
        whole = [1, settings.ONCELY_ENVIRONMENT, tool, as_floats, *values]
        content = json.dumps(whole, sort_keys=True, separators=(",", ":"))
        return vault.keyed_hash(op.tenant_id, purpose, content.encode())

    then = {"fingerprint": stored("fingerprint", ""), "twin_hash": stored("twin")}
    Operation.objects.update(tag=str(op.id), **then)

    assert world.submit(tool, written, key="k") == op
    assert refused(world, tool, written) == "duplicate_intent"
    # An approval's digest is of the stored request.
    request = exact_json.loads(json.dumps(as_floats))
    assert fingerprints.keyed(op.tenant_id, "any", tool, request) == stored("any")


@pytest.mark.parametrize(
    "schema",
    [
        {"type": ["string", "null"]},
        {"type": "string", "nullable": True},
        {"type": "string", "enum": ["a"], "nullable": True},
        {"allOf": [{"type": "string"}], "nullable": True},
    ],
)
def test_null_for_a_nullable_argument_is_sent_and_absence_is_not(schema):
    tool = contract(arguments={"properties": {"name": schema}})
    for arguments in ({"name": None}, {}, {"name": "a"}):
        assert preview(tool, arguments, "")["request"]["json"] == arguments


def pay(amount):
    given.append(amount)
    return Succeeded({"id": "1", "amount": amount})


def other_transport(connection, **call):
    call["arguments"] = {"amount": "{{ args.name }}"}
    document = {"name": "pay", "effect": "write", "arguments": ARGUMENTS, "call": call}
    return json.dumps(document | connection)


@pytest.mark.parametrize("number", ["19.99", LONG])
def test_a_python_function_gets_a_float_that_prints_every_digit(world, number):
    world.apply(other_transport({"python": {"module": __name__}}, function="pay"))
    op = world.submit("pay", f'{{"name": {number}}}')
    world.work()
    assert isinstance(given[-1], float)
    assert (
        Decimal(str(given[-1])) == Decimal(str(world.get(op).result["amount"])) == Decimal(number)
    )


def test_a_transport_that_would_round_refuses(world, monkeypatch):
    monkeypatch.setattr("connectors.mcp.transport.keeps_digits", False)
    world.apply(other_transport({"mcp": {"command": ["true"]}}, tool="pay"))
    assert world.submit("pay", {"name": 19.99}).request["arguments"] == {"amount": 19.99}
    assert refused(world, "pay", f'{{"name": {LONG}}}') == "invalid_arguments"
