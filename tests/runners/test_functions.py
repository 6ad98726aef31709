"""Functions as people write them: their hints, their results, and their other reads."""

import subprocess
import sys
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal, NotRequired, TypedDict
from uuid import UUID

import pytest
from pydantic import BaseModel, Field, field_validator

from foundation.errors import Refusal
from oncely_client import Runner, current
from recovery.models import Case
from tests.statements.office import Office
from tests.support.processes import child_environment


class Colour(Enum):
    RED = "red"


@dataclass
class Line:
    price: Decimal
    notes: list[str] = field(default_factory=list)


class Options(TypedDict):
    rush: bool
    by: NotRequired[date]


class Address(BaseModel):
    city: str
    floor: int = Field(0, ge=0)

    @field_validator("city")
    @classmethod
    def _is_served(cls, city):
        if city == "Atlantis":
            raise ValueError("is not served")
        return city


class Customer(BaseModel):
    home: Address
    friend: "Customer | None" = None


ID = "123e4567-e89b-12d3-a456-426614174000"
HINTS = [
    # The hint, what fits, what the function gets, and what is refused.
    (int, "7", 7, 1.5),
    (float, 5.0, 5.0, "x"),
    (bool, True, True, "perhaps"),
    (Decimal, 0.1, Decimal("0.1"), "much"),
    (UUID, ID, UUID(ID), 5),
    (Colour, "red", Colour.RED, "blue"),
    (Literal["a", 1], 1, 1, "b"),
    (int | None, None, None, "x"),
    (int | list[Colour], ["red"], [Colour.RED], {}),
    (Annotated[set[int], "Some numbers."], [1], {1}, ["x"]),
    (dict[str, date], {"a": "2030-01-02"}, {"a": date(2030, 1, 2)}, {"a": 1}),
    (list[Line], [{"price": 2}], [Line(Decimal(2))], [{"prize": 2}]),
    (Options, {"rush": True}, {"rush": True}, {}),
    (tuple[int, str], [1, "a"], (1, "a"), [1]),
    (Annotated[int, Field(gt=0)], 1, 1, 0),
    (list[Address], [{"city": "Oslo"}], [Address(city="Oslo")], [{"city": "Oslo", "floor": -1}]),
    (Customer, {"home": {"city": "Oslo"}}, Customer(home=Address(city="Oslo")), {"home": {}}),
]


def test_a_function_gets_what_its_hints_ask_for_and_other_arguments_are_refused(world, fleet):
    runner, got = Runner(), {}
    for number, (hint, *_) in enumerate(HINTS):

        def take(value):
            got[current().operation_id] = value

        take.__annotations__ = {"value": hint}
        runner.tool(f"billing.take{number}")(take)
    remote = fleet.start(runner)
    for number, (hint, fitting, expected, unfit) in enumerate(HINTS):
        op = world.submit(f"billing.take{number}", {"value": fitting})
        remote.work()
        assert repr(got[str(op.id)]) == repr(expected), hint
        with pytest.raises(Refusal, match="value"):
            world.submit(f"billing.take{number}", {"value": unfit})


def test_defaults_are_filled_in_and_a_models_own_check_fails_without_effect(world, fleet):
    runner = Runner()

    @runner.tool("billing.ship")
    def ship(to: "Address", count: int = Field(2, gt=0), colour: Colour = Colour.RED, note=None):
        return [to, count, colour, note]

    remote = fleet.start(runner)
    good, bad = (world.submit("billing.ship", {"to": {"city": c}}) for c in ("Oslo", "Atlantis"))
    remote.work()
    assert world.get(good).result == [{"city": "Oslo", "floor": 0}, 2, "red", None]
    bad = world.get(bad)
    assert bad.state == "failed_without_effect"
    assert "is not served" in bad.detail and "Atlantis" not in bad.detail


def test_whatever_a_function_returns_it_has_succeeded(world, fleet):
    loop = []
    loop.append(loop)
    results = {
        "none": (None, None),
        "error": ({"error": "x", "ok": False}, {"error": "x", "ok": False}),
        "odd": ({1: float("nan"), "on": date(2030, 1, 2)}, {"1": "nan", "on": "2030-01-02"}),
        "record": (Line(Decimal("1.5")), {"price": 1.5, "notes": []}),
    }
    omitted = {"loop": loop, "huge": "x" * 5_000_000}
    runner = Runner()

    @runner.tool("billing.give")
    def give(what: str):
        return omitted.get(what) or results[what][0]

    remote = fleet.start(runner)
    for what in results | omitted:
        op = world.submit("billing.give", {"what": what})
        remote.work()
        op = world.get(op)
        assert op.state == "succeeded", what
        assert "omitted" in op.result if what in omitted else op.result == results[what][1]


def test_a_lookup_that_ignores_the_tag_does_not_pass_off_an_earlier_effect(world, fleet, books):
    runner = books.runner(lookup=False)

    @runner.tools["billing.credit"].lookup(settle="5s")
    def find(account, amount):
        return [{"amount": amount} for each in books.credits if each["amount"] == amount]

    remote = fleet.start(runner)
    world.submit("billing.credit", {"account": "a-1", "amount": 5})
    fleet.wait(10)
    again = world.submit("billing.credit", {"account": "a-1", "amount": 5})
    [task] = remote.collect()
    remote.answer({"ticket": task.ticket, "outcome": "raised"})
    fleet.wait(30)
    assert (world.get(again).state, books.of(again)) == ("outcome_unknown", [])


def test_a_precondition_is_read_by_the_runner(world, fleet, books):
    runner = books.runner()

    @runner.tools["billing.credit"].precondition(require="response.json.is_open")
    async def target(account, amount):
        return {"is_open": account == "open"}

    fleet.start(runner)
    ops = [world.submit("billing.credit", {"account": it, "amount": 5}) for it in ("open", "shut")]
    fleet.heard[0].work()
    world.work()
    fleet.heard[0].work()
    assert [world.get(op).reason for op in ops] == ["provider_confirmed", "precondition_failed"]


def test_a_statement_finds_an_effect_that_was_doubled(world, fleet, books):
    runner = books.runner()

    @runner.tools["billing.credit"].statement(tag="reference")
    def listed(start, end):
        assert start < end
        yield from books.credits

    fleet.start(runner)
    ops = [world.submit("billing.credit", {"account": "a-1", "amount": n}) for n in range(12)]
    fleet.wait(35)
    assert Office(world).reconcile(tool="billing.credit")["complete"]
    assert not Case.objects.exists()
    books.credits.append({**books.of(ops[0])[0], "id": "cr_twin"})
    assert len(Office(world).reconcile(tool="billing.credit")["differences"]) == 1
    assert world.get(ops[0]).state == "manual_review"


def test_what_cannot_be_a_tool_is_refused_where_it_is_declared(books):
    runner = books.runner(lookup=False)

    def opaque(file: subprocess.Popen):
        pass

    for function, words in [(lambda *a: 0, "by its name"), (opaque, "no JSON")]:
        with pytest.raises(TypeError, match=words):
            runner.tool("billing.other")(function)
    with pytest.raises(TypeError, match=r"must take \(account, amount\)"):
        runner.tools["billing.credit"].lookup(settle="1s")(lambda account: [])
    with pytest.raises(RuntimeError, match="only in a function that a runner has called"):
        runner.tools["billing.credit"]("a-1", 5)


def test_hints_may_be_text_that_names_a_local_class_or_an_unknown_result():
    class Parcel(BaseModel):
        grams: int

    @Runner().tool()
    def send(parcels: list["Parcel"]) -> "OnlyForTypeCheckers":  # noqa: F821
        pass

    assert send.parameters.convert({"parcels": [{"grams": 1}]}) == {"parcels": [Parcel(grams=1)]}


def test_plain_hints_need_no_pydantic():
    program = """
import sys, oncely_client
@oncely_client.Runner().tool()
def add(text: str, tags: list[str] | None = None): ...
assert "pydantic" not in sys.modules and add.contract["arguments"]["required"] == ["text"]
"""
    subprocess.run([sys.executable, "-c", program], env=child_environment(), check=True)
