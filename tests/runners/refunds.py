"""The sandbox's refunds as a careful user's functions, for the state machine and the chaos run."""

from oncely_client import NothingDone, Runner, current

_ENDINGS = {"succeeded": "succeeded", "pending": "accepted", "failed": "failed"}


def refund_runner(ask, tools, **keys) -> Runner:
    """`ask(method, path, fields, headers)` gives a status and a document, or raises.

    Each of `tools` has a `settle` for a lookup, a `window` for a key, or neither.
    """
    runner = Runner()
    for name, offers in tools.items():
        _declare(runner, ask, name, keys, **offers)
    return runner


def _declare(runner, ask, name, keys, settle=None, **key):
    @runner.tool(
        name,
        effect="financial",
        amount="args.amount",
        approval={"when": "args.amount > 10000"},
        object_id="response.json.id",
        outcomes=_rules("response.json"),
        **keys | ({"idempotency": key} if key else {}),
    )
    def refund(charge: str, amount: int):
        fields = {"charge": charge, "amount": amount, "metadata": {"operation": current().tag}}
        headers = {"Idempotency-Key": current().provider_key} if key else {}
        status, document = ask("POST", "/v1/refunds", fields, headers)
        if status in (401, 422, 429):
            raise NothingDone(f"{status}", retry_after=1 if status == 429 else None)
        assert status == 200
        return document

    @refund.status(outcomes=_rules("item"))
    def read(object_id):
        return _read(ask, f"/v1/refunds/{object_id}")

    if settle:

        @refund.lookup(settle=settle, outcomes=_rules("item"))
        def find(charge, amount):
            found, page = [], _read(ask, f"/v1/refunds?charge={charge}")
            while page["has_more"]:
                assert page["data"][-1] not in found, "The cursor is ignored."
                found += page["data"]
                page = _read(ask, f"/v1/refunds?charge={charge}&starting_after={found[-1]['id']}")
            tag = current().tag
            return [each for each in found + page["data"] if each["metadata"]["operation"] == tag]


def _read(ask, path):
    status, document = ask("GET", path, None, {})
    assert status == 200 and "error" not in document
    return document


def _rules(subject):
    return [{"when": f"{subject}.status == '{word}'", "is": it} for word, it in _ENDINGS.items()]
