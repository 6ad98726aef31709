"""Finds operations by any identifier. Every query here is answered from an index."""

import re
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from approvals.models import Approval
from assurance.overview import counting
from assurance.overview.models import Alias
from operations import fingerprints
from operations.models import Attempt, Effect, Evidence, ModelCall, Operation
from recovery.models import Case, Step

MOST_MATCHES = 1000
CASE_ID = "case id"

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|^[0-9a-f]{32}$")
_TRACE = re.compile(r"([0-9a-f]{32})|00-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}")
_DIGEST = re.compile(r"[0-9a-f]{32,64}")

# What an identifier is called, and the ids of the operations that it leads to.
Lead = tuple[str, QuerySet[Any, Any]]


def find(tenant_id: int, written: str) -> dict[UUID, str]:
    """The operations that the text identifies, each with the kind of identifier that matched."""
    term = written.strip()
    # As copied out of a log or a header. A key or a run id may hold the quotes itself.
    bare = term.strip("\"'`,;").strip()
    matches: dict[UUID, str] = {}
    for spelling in filter(None, dict.fromkeys([term, bare])):
        for kind, ids in _leads(tenant_id, spelling):
            for operation_id in ids[:MOST_MATCHES]:
                matches.setdefault(operation_id, kind)
    return matches


def _leads(tenant_id: int, term: str) -> Iterator[Lead]:
    def own(*conditions: Q, **fields: Any) -> QuerySet[Any, Any]:
        rows = Operation.objects.filter(*conditions, tenant_id=tenant_id, **fields)
        return rows.values_list("pk", flat=True)

    def through(model: Any, **fields: Any) -> QuerySet[Any, Any]:
        rows: QuerySet[Any] = model.objects.filter(operation__tenant_id=tenant_id, **fields)
        return rows.values_list("operation_id", flat=True)

    def where_set(field: str, value: str) -> dict[str, str]:
        """SQLite uses a partial index only if the query repeats its condition."""
        return {field: value, f"{field}__gt": ""}

    lower = term.lower()
    if found := _UUID.search(lower):
        uuid = UUID(found[0])
        yield "operation id", own(pk=uuid)
        yield "tag", own(tag=str(uuid))
        yield "attempt id", through(Attempt, pk=uuid)
        yield CASE_ID, through(Case, pk=uuid)
        yield "approval id", through(Approval, pk=uuid)
        yield "workflow id", through(Step, workflow=uuid)
    if found := _TRACE.fullmatch(lower):
        spans = [f"00-{found[1] or found[2]}-{digit * 16}-{digit * 2}" for digit in "0f"]
        yield "trace id", own(traceparent__range=spans, traceparent__gt="")
    if _DIGEST.fullmatch(lower):
        yield "approval digest", through(Approval, digest=lower)
        for field in ("provider_key", "fingerprint"):
            aliased = Alias.objects.filter(**{field: lower[: Alias.LENGTH]}).values("operation_id")
            for candidates in (aliased, counting.without_alias()):
                yield field.replace("_", " "), own(pk__in=candidates, **{field: lower})
    yield "idempotency key", own(key_hash=fingerprints.key_hash(tenant_id, term))
    yield (
        "idempotency key",
        through(ModelCall, plain_key_hash=fingerprints.key_hash(tenant_id, term)),
    )
    yield "run id", own(**where_set("run_id", term))
    yield "workflow id", own(**where_set("workflow_id", term))
    yield "provider object id", through(Effect, object_id=term)
    yield "provider request id", through(Evidence, **where_set("request_id", term))
    yield "target", own(**where_set("target_hash", fingerprints.keyed(tenant_id, "target", term)))
