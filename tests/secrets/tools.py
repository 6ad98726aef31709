import json

from tenants.accounts import set_account
from tests.support.tools import merged


def document(url, **changes):
    plain = {
        "name": "things.make",
        "effect": "write",
        "arguments": {"type": "object", "properties": {"shop": {"type": "string"}}},
        "duplicates": False,
        "http": {"base_url": url},
        "call": {"path": "/things", "json": {"tag": "{{ operation.tag }}"}},
    }
    return json.dumps(merged(plain, changes))


def elsewhere(transport, connection, call):
    """Changes for another transport."""
    return {"http": None, transport: connection, "call": {"path": None, "json": None, **call}}


def bearer(reference):
    return {"headers": {"Authorization": f"Bearer {reference}"}}


def give(world, account="acme", *, tenant=None, **values):
    set_account((tenant or world.tenant).pk, account, values)


def call(world, agent=None, **arguments):
    op = world.submit("things.make", arguments, agent=agent)
    world.work()
    return world.get(op)


def again(world, op):
    world.advance("6s")
    world.work()
    return world.get(op)


def tokens_heard(server):
    return [each.headers["Authorization"].removeprefix("Bearer ") for each in server.heard]
