"""Schemas as other people's servers write them, and as model APIs take them."""

import re
from types import SimpleNamespace

import pytest
from jsonschema import Draft202012Validator

from connectors.drafts.schemas import Schemas
from contracts.arguments import prepare
from contracts.model_form import for_models, tool_names, with_own_names
from contracts.schemas import Shape, require_sound, subschemas
from foundation.errors import Refusal

DRAFT_7 = "http://json-schema.org/draft-07/schema#"
TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
PAIR = {"type": "array", "items": [TEXT, WHOLE], "additionalItems": False}
A, B = ({"properties": {n: TEXT, "kind": {"const": n}}, "required": [n, "kind"]} for n in "ab")


def contract(schema):
    sound = require_sound(schema)
    return SimpleNamespace(arguments=sound, shape=Shape.of(sound))


def one(schema):
    return {"properties": {"v": schema}}


# A schema, arguments as a model writes them, as they are meant, and some that do not fit.
CASES = [
    ({"oneOf": [A, B]}, {"kind": "b", "b": "x"}, None, {"kind": "a", "b": "x"}),
    ({"anyOf": [A, B]}, {"kind": "a", "a": "x"}, None, {"kind": "a"}),
    ({"allOf": [A, one(WHOLE)]}, {"kind": "a", "a": "x", "v": 1}, None, {"v": 1}),
    ({"$ref": "#/$defs/a", "$defs": {"a": A}}, {"kind": "a", "a": "x"}, None, {}),
    (one(TEXT) | {"not": {"required": ["v"]}}, {}, None, {"v": "x"}),
    ({"oneOf": [A], **one({"$ref": "#/oneOf/0"})}, {"kind": "a", "a": "x"}, None, {"v": {}}),
    (one(PAIR), {"v": ["x", 1]}, None, {"v": ["x", 1, 2]}),
    (one(PAIR) | {"$schema": DRAFT_7}, {"v": ["x", 1]}, None, {"v": [1, "x"]}),
    (
        one({"minimum": 1, "exclusiveMinimum": True}) | {"$schema": DRAFT_7.replace("07", "04")},
        {"v": 2},
        None,
        {"v": 1},
    ),
    (one({"maximum": 1, "exclusiveMaximum": True}), {"v": 0}, None, {"v": 1}),
    (one({"type": "array"}), {"v": [1]}, None, {"v": 1}),
    (one({"pattern": r"^\p{L}+$"}), {"v": "Ωé"}, None, {"v": "1"}),
    (one({"pattern": r"^(?<a>\u{1F600})\k<a>[^]\cJ"}), {"v": "😀😀\n\n"}, None, {"v": "😀"}),
    (one({"patternProperties": {r"^\p{Lu}": WHOLE}}), {"v": {"É": 1}}, None, {"v": {"É": []}}),
    ({"properties": {"f[x]": TEXT}, "required": ["f[x]"]}, {"f_x_": "1"}, {"f[x]": "1"}, {}),
    ({"properties": {"é" * 70: TEXT}}, {"_" * 64: "1"}, {"é" * 70: "1"}, {"é" * 70: []}),
    (
        {"properties": {"$top": WHOLE, "v": {"items": {"$ref": "#"}}, "free": {"type": "object"}}},
        {"v": [{"_top": 1}], "free": {"_top": 2}},
        {"v": [{"$top": 1}], "free": {"_top": 2}},
        {"$top": 1, "_top": 1},
    ),
]


@pytest.mark.parametrize(("schema", "written", "meant", "unfit"), CASES)
def test_the_listed_form_is_plain_and_the_contract_still_decides(schema, written, meant, unfit):
    tool, meant = contract(schema), meant or written
    listed = for_models(tool.arguments)

    Draft202012Validator.check_schema(listed, format_checker=Draft202012Validator.FORMAT_CHECKER)
    assert listed["type"] == "object"
    assert not listed.keys() & {"oneOf", "anyOf", "allOf", "not", "enum", "$ref"}
    for _, part in subschemas(listed):
        assert all(re.fullmatch(r"[\w.-]{1,64}", n, re.A) for n in part.get("properties", ()))
        assert "items" in part or part.get("type") != "array"
    Draft202012Validator(listed).validate(written)
    assert [prepare(tool, with_own_names(tool, it)) for it in (written, meant)] == [meant] * 2
    with pytest.raises(Refusal):
        prepare(tool, with_own_names(tool, unfit))


def test_an_alternative_that_refers_to_the_whole_is_listed():
    assert "a" in for_models({"anyOf": [A, {"$ref": "#"}]})["properties"]


def test_only_what_every_alternative_requires_is_required():
    assert for_models({"oneOf": [A, B]})["required"] == ["kind"]


def test_a_listed_name_takes_no_other_ones_place():
    listed = tool_names(["a.b", "a_b", "c.d", "3d", "oncely.status"], taken=["oncely_status"])
    tool = contract({"properties": {"f[x]": TEXT, "f_x_": TEXT}})
    [renamed] = for_models(tool.arguments)["properties"].keys() - {"f_x_"}

    assert (listed["a_b"], listed["c.d"], listed["3d"]) == ("a_b", "c_d", "_3d")
    assert len({*listed.values(), "oncely_status"}) == 6
    assert with_own_names(tool, {renamed: "1", "f_x_": "2"}) == {"f[x]": "1", "f_x_": "2"}


def test_a_draft_keeps_a_tuple():
    tool = contract(Schemas({}).convert(one(PAIR)))

    assert prepare(tool, {"v": ["x", 1]}) == {"v": ["x", 1]}
    with pytest.raises(Refusal):
        prepare(tool, {"v": ["x", 1, 2]})
