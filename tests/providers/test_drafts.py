import json
import shlex
import sys
from urllib.parse import unquote

import pytest
from click.testing import CliRunner
from mcp_types import Tool, ToolAnnotations

from cli.commands.tool_drafts import import_
from connectors.drafts import mcp
from connectors.mcp.listing import Listing
from contracts.loading import load
from foundation import exact_json
from foundation.errors import Refusal
from tests.providers.calls import call_of, send
from tests.providers.fakes.server import Fake, Reply

PETS = """
openapi: 3.0.3
info: {title: Pet Shop, version: 2024-01-01}
servers: [{url: "https://{stage}.example.com/v1", variables: {stage: {default: api}}}]
security: [{key: []}]
paths:
  /pets:
    get:
      operationId: listPets
      parameters:
        - {name: "page[size]", in: query, schema: {type: integer, default: 20}}
        - {name: tags, in: query, explode: false, schema: {type: array, items: {type: string}}}
    post:
      operationId: createPet
      summary: "Add a pet, like {{ this }} or ${THIS}."
      parameters: [{name: Idempotency-Key, in: header, required: true, schema: {type: string}}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Pet"}}}
      responses: {201: {description: Made}}
  /pets/{name}:
    parameters: [{$ref: "#/components/parameters/Name"}]
    patch:
      operationId: updatePet
      requestBody:
        content:
          application/merge-patch+json: {schema: {$ref: "#/components/schemas/Pet"}}
    delete: {security: [{machine: [pets.write]}]}
  /photos:
    post: {operationId: upload, requestBody: {content: {image/png: {}}}}
    put: {operationId: link, requestBody: {$ref: "other.yaml#/Body"}}
    get: {operationId: broken, parameters: [{in: query}]}
  /${HOME}/{{x}}:
    get: {operationId: braces}
components:
  parameters:
    Name: {name: name, in: path, schema: {type: string}}
  securitySchemes:
    key: {type: apiKey, in: header, name: X-Shop}
    machine: {type: oauth2, flows: {clientCredentials: {tokenUrl: "https://example.com/token"}}}
  schemas:
    Pet:
      type: object
      required: [id, name]
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, example: Rex, x-order: 1}
        weight: {type: number, minimum: 0, exclusiveMinimum: true, nullable: true}
        status: {type: string, default: for_sale}
        mother: {$ref: "#/components/schemas/Pet"}
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pets.yaml").write_text(PETS)
    return lambda *words: CliRunner().invoke(import_, words, catch_exceptions=False)


def draft(tmp_path, name):
    """Whole, as it would be stored."""
    return exact_json.dumps(load(tmp_path / "tools" / f"{name}.yaml")[0].document)


def written(tmp_path, name):
    return (tmp_path / "tools" / f"{name}.yaml").read_text()


def test_every_draft_is_unverifiable_and_needs_approval(run, tmp_path):
    result = run("pets.yaml")
    contracts = {contract.name: contract for contract in load("tools")}
    assert {name: str(contract.effect) for name, contract in contracts.items()} == {
        "pet_shop.list_pets": "write",
        "pet_shop.create_pet": "write",
        "pet_shop.update_pet": "write",
        "pet_shop.delete_pets_name": "destructive",
    }
    for contract in contracts.values():
        assert (contract.guarantee, contract.document["approval"]) == (
            "unverifiable",
            {"when": True},
        )
    assert "# Not verified: it takes a key" in written(tmp_path, "pet_shop.create_pet")
    assert "{{ operation.tag }}" in written(tmp_path, "pet_shop.create_pet")
    base_url = contracts["pet_shop.list_pets"].connection.base_url
    assert base_url == "${PET_SHOP_URL:-https://api.example.com/v1}"
    assert contracts["pet_shop.delete_pets_name"].connection.oauth2.scopes == "pets.write"
    skipped = [line.split()[1] for line in result.stderr.splitlines()]
    assert sorted(skipped) == [
        f"pet_shop.{name}:" for name in ("braces", "broken", "link", "upload")
    ]


def test_drafts_make_the_requests_that_the_document_describes(run, tmp_path, monkeypatch):
    run("pets.yaml", "--prefix", "pets")
    with Fake() as shop:
        monkeypatch.setenv("PETS_URL", shop.url)
        monkeypatch.setenv("PETS_KEY", "shop-test-key")
        send(call_of(draft(tmp_path, "pets.list_pets"), page_size=5, tags=["a", "b"]))
        send(call_of(draft(tmp_path, "pets.list_pets")))
        send(call_of(draft(tmp_path, "pets.create_pet"), name="Rex", mother={"name": "Ada"}))
        send(call_of(draft(tmp_path, "pets.update_pet"), name="a/b", name_="Rex", weight=None))
    filtered, plain, created, updated = shop.requests
    assert (filtered.query, plain.query) == ({"page[size]": "5", "tags": "a,b"}, {})
    assert created.json == {"name": "Rex", "mother": {"name": "Ada"}}
    assert created.headers["X-Shop"] == "shop-test-key"
    assert (updated.method, updated.path) == ("PATCH", "/pets/a%2Fb")
    assert updated.json == {"name": "Rex", "weight": None}
    assert updated.headers["Content-Type"] == "application/merge-patch+json"
    with pytest.raises(Refusal, match="`weight` must be more than 0"):
        call_of(draft(tmp_path, "pets.create_pet"), name="Rex", weight=0)


def test_a_served_document_gives_its_own_address_as_the_base(run):
    document = {"openapi": "3.1.0", "paths": {"/a": {"post": {}}, "/b": {"post": {}}}}
    with Fake() as shop:
        shop.route = lambda request: Reply(200, document)
        run(f"{shop.url}/openapi.json", "--only", "*_a")
    (contract,) = load("tools")
    assert contract.name == "api.post_a"
    assert contract.connection.base_url == f"${{API_URL:-{shop.url}}}"


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (None, "No such file"),
        (b"a: [", "cannot be read"),
        (b"\xff\x00\xfe", "cannot be read"),
        (b"", "not an OpenAPI 3 or Swagger 2 document"),
        (b"swagger: '1.2'", "not an OpenAPI 3 or Swagger 2 document"),
        (b"openapi: 3.1.0", "has no `paths`"),
    ],
)
def test_an_unusable_document_is_refused_and_nothing_is_written(run, tmp_path, content, complaint):
    if content is not None:
        (tmp_path / "bad.yaml").write_bytes(content)
    with pytest.raises(Refusal, match=complaint):
        run("bad.yaml")
    assert not (tmp_path / "tools").exists()


def test_a_draft_of_the_reference_server_works_and_trusts_no_hint(run, tmp_path, repository):
    run("--mcp", shlex.join([sys.executable, "-m", "mcp_server_git"]), "--prefix", "git")
    assert {contract.guarantee for contract in load("tools")} == {"unverifiable"}
    status = written(tmp_path, "git.git_status")
    assert "# Not verified: the server says that it changes nothing" in status

    branch = draft(tmp_path, "git.git_create_branch")
    answer = send(call_of(branch, repo_path=repository.working_dir, branch_name="release"))
    assert (answer.outcome, "release" in repository.heads) == ("succeeded", True)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["no-such-mcp-server"], "did not start"),
        (["a-server", "--env", "UNSET_FOR_THIS_TEST"], "UNSET_FOR_THIS_TEST is not set"),
        (["http://127.0.0.1:1", "--header", "Authorization: Bearer abc"], "holds a credential"),
    ],
)
def test_an_unusable_server_is_refused(run, words, complaint):
    with pytest.raises(Refusal, match=complaint):
        run("--mcp", *words)


@pytest.mark.parametrize(
    ("said", "effect"),
    [
        (None, "destructive"),
        ({"idempotent_hint": True}, "destructive"),
        ({"read_only_hint": False}, "destructive"),
        ({"read_only_hint": True, "destructive_hint": True}, "destructive"),
        ({"destructive_hint": False}, "write"),
        ({"read_only_hint": True}, "write"),
    ],
)
def test_an_mcp_tool_is_destructive_unless_it_says_otherwise(run, monkeypatch, said, effect):
    hints = said and ToolAnnotations(**said)
    tool = Tool(name="edit", input_schema={"type": "object"}, annotations=hints)
    listing = Listing("notes", "", [tool.model_dump(by_alias=True)])
    monkeypatch.setattr(mcp, "list_tools", lambda *_: listing)
    run("--mcp", "a-server")
    assert [contract.effect for contract in load("tools")] == [effect]


def test_the_connection_is_written_once_whichever_tools_are_drafted(run, tmp_path):
    run("pets.yaml", "--only", "*delete*")
    assert "oauth2" in written(tmp_path, "pet_shop.delete_pets_name")
    run("pets.yaml", "--only", "*list*")
    (tmp_path / "tools" / "_pet_shop.yaml").write_text("http: {base_url: 'https://edited.example'}")
    assert "Kept tools/_pet_shop.yaml" in run("pets.yaml").output
    urls = [contract.connection.base_url for contract in load("tools")]
    assert urls.count("https://edited.example") == 3


LIST = {"type": "array", "items": {"type": "string"}}
PAIR = {"type": "object", "properties": {"x": {"type": "integer"}, "y": {"type": "integer"}}}
TEXT, AB, XY = {"type": "string"}, ["a", "b"], {"x": 1, "y": 2}
FORM = "application/x-www-form-urlencoded"


@pytest.fixture
def sent(run, tmp_path, monkeypatch):
    """The request that reaches the provider from a draft of one operation."""

    def send_one(document, path, operation, **arguments):
        operation = {"operationId": "do", **operation}
        (tmp_path / "api.json").write_text(
            json.dumps(document | {"paths": {path: {"post": operation}}})
        )
        assert not run("api.json").stderr
        with Fake() as api:
            monkeypatch.setenv("API_URL", api.url)
            send(call_of(draft(tmp_path, "api.do"), **arguments))
        (request,) = api.requests
        return request

    return send_one


def shown(request, place):
    """The parameter `v`, as the provider gets it."""
    query = "&".join(f"{name}={value}" for name, value in request.query.items())
    places = {"query": query, "path": unquote(request.path), "header": request.headers["v"]}
    return places.get(place, unquote(request.body.decode()))


@pytest.mark.parametrize(
    ("place", "described", "value", "expected"),
    [
        ("query", {"schema": PAIR}, XY, "x=1&y=2"),
        ("query", {"schema": {"allOf": [PAIR]}, "explode": False}, XY, "v=x,1,y,2"),
        ("query", {"schema": PAIR, "style": "deepObject"}, XY, "v[x]=1&v[y]=2"),
        ("query", {"schema": LIST, "style": "pipeDelimited"}, AB, "v=a|b"),
        ("query", {"schema": LIST, "style": "spaceDelimited"}, AB, "v=a b"),
        ("query", {"schema": {"anyOf": [LIST, {"type": "null"}]}, "explode": False}, AB, "v=a,b"),
        ("query", {"schema": {"anyOf": [LIST, {"type": "null"}]}}, None, ""),
        ("query", {"schema": TEXT | {"nullable": True}}, None, ""),
        ("query", {"content": {"application/json": {"schema": LIST}}}, ["a"], 'v=["a"]'),
        ("query", {"content": {"application/json": {"schema": LIST}}}, None, ""),
        ("path", {"schema": LIST}, AB, "/a,b"),
        ("path", {"schema": PAIR, "explode": True}, XY, "/x=1,y=2"),
        ("path", {"schema": TEXT, "style": "label"}, "a", "/.a"),
        ("path", {"schema": LIST, "style": "matrix", "explode": True}, AB, "/;v=a;v=b"),
        ("header", {"schema": LIST, "explode": True}, AB, "a,b"),
        ("header", {"schema": PAIR}, XY, "x,1,y,2"),
    ],
)
def test_a_parameter_is_written_in_its_style(sent, place, described, value, expected):
    operation = {"parameters": [{"name": "v", "in": place, **described}]}
    request = sent({"openapi": "3.0.3"}, "/{v}" if place == "path" else "/", operation, v=value)
    assert shown(request, place) == expected


@pytest.mark.parametrize(
    ("schema", "encoding", "value", "expected"),
    [
        (LIST, {}, AB, "v=a&v=b"),
        (LIST, {"explode": False}, AB, "v=a,b"),
        (PAIR, {"style": "deepObject", "explode": True}, XY, "v[x]=1&v[y]=2"),
        (PAIR, {"style": "form"}, XY, "x=1&y=2"),
        (PAIR, {}, {"x": 1}, 'v={"x":1}'),
        ({"type": "array", "items": PAIR}, {}, [{"x": 1}, {"y": 2}], 'v={"x":1}&v={"y":2}'),
    ],
)
def test_a_form_field_is_written_in_its_encoding(sent, schema, encoding, value, expected):
    form = {"schema": {"properties": {"v": schema}}, "encoding": {"v": encoding}}
    request = sent({"openapi": "3.1.0"}, "/", {"requestBody": {"content": {FORM: form}}}, v=value)
    assert shown(request, "form").replace("+", "") == expected


@pytest.mark.parametrize(
    "nullable",
    [
        TEXT | {"nullable": True},
        TEXT | {"x-nullable": True},
        TEXT | {"enum": AB, "nullable": True},
        {"allOf": [{"$ref": "#/person"}], "nullable": True},
        {"$ref": "#/nobody"},
        {"type": ["string", "null"]},
    ],
)
def test_null_is_sent_where_the_document_allows_it(sent, nullable):
    fields = {"owner": nullable, "unsaid": nullable, "plain": TEXT}
    body = {"content": {"application/json": {"schema": {"properties": fields}}}}
    document = {"openapi": "3.0.3", "person": PAIR, "nobody": PAIR | {"nullable": True}}
    request = sent(document, "/", {"requestBody": body}, owner=None, plain=None)
    assert request.json == {"owner": None}


@pytest.mark.parametrize(
    ("place", "way", "expected"),
    [
        ("query", {}, "v=a,b"),
        ("query", {"collectionFormat": "tsv"}, "v=a\tb"),
        ("path", {"collectionFormat": "pipes"}, "/v2/a|b"),
        ("header", {}, "a,b"),
        ("formData", {}, "v=a,b"),
        ("formData", {"collectionFormat": "multi"}, "v=a&v=b"),
    ],
)
def test_a_swagger_list_is_written_in_its_collection_format(sent, place, way, expected):
    operation = {"parameters": [{"name": "v", "in": place, **LIST, **way}]}
    document = {"swagger": "2.0", "basePath": "/v2"}
    request = sent(document, "/{v}" if place == "path" else "/", operation, v=AB)
    assert shown(request, place) == expected


SWAGGER = """
swagger: 2.0
info: {title: Shop}
host: shop.example
basePath: /v2
schemes: [http, https]
security: [{machine: [write]}]
securityDefinitions:
  machine: {type: oauth2, flow: application, tokenUrl: "https://shop.example/token"}
parameters:
  Order: {name: order, in: body, schema: {$ref: "#/definitions/Order"}}
definitions:
  Order: {required: [item], properties: {item: {type: string}}}
paths:
  /orders:
    parameters: [{$ref: "#/parameters/Order"}]
    post: {operationId: order}
    put: {operationId: xml, consumes: [application/xml]}
  /photos:
    post: {operationId: photo, parameters: [{name: photo, in: formData, type: file}]}
"""


def test_swagger_gives_the_address_the_credentials_and_the_body(run, tmp_path):
    (tmp_path / "shop.yaml").write_text(SWAGGER)
    skipped = [line.split()[1] for line in run("shop.yaml").stderr.splitlines()]
    (contract,) = load("tools")
    assert skipped == ["shop.xml:", "shop.photo:"]
    assert contract.connection.base_url == "${SHOP_URL:-https://shop.example/v2}"
    assert contract.connection.oauth2.scopes == "write"
    assert contract.document["call"]["json"] == {"item": "{{ args.item }}"}
    assert contract.arguments["required"] == ["item"]
