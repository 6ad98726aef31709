"""Which of the objects that a lookup matched are this operation's."""

from contextlib import suppress
from dataclasses import replace

from contracts.answers import Finding, Observation
from contracts.classification import matches
from contracts.templates import TemplateFailure
from operations import fingerprints, payloads
from operations.knowledge import UNNAMED, Knowledge
from operations.models import Effect, Operation


def own_part(op: Operation, known: Knowledge, finding: Finding) -> Finding:
    assert op.contract.lookup
    found, ids = finding.observations, known.object_ids
    has_its_one_object = op.attempt_count == 1 and len(known.live) == 1 and not known.job
    if op.contract.lookup.is_by_tag and not finding.by_values:
        if has_its_one_object and ids and len(found) == 1:
            # The answer and the list may each have their own kind of id.
            return replace(finding, observations=(replace(found[0], object_id=ids[0]),))
        return finding
    if has_its_one_object:
        own = [each for each in found if not ids or each.object_id in (*ids, "")]
        return replace(finding, observations=tuple(own[-1:]))
    own = [each for each in found if each.object_id in ids or not _is_anothers(op, each)]
    if found and not own:
        detail = "What matches is as much an earlier operation's. Only a tag could tell them apart."
        return replace(finding, observations=(), complete=False, detail=detail)
    return replace(finding, observations=tuple(own))


def _is_anothers(op: Operation, observation: Observation) -> bool:
    """Calls that change one object share its id, so the id alone does not tell."""
    alike = fingerprints.like(op.sent_fingerprint, "operation__")
    if (
        Effect.objects.filter(alike, operation__tool=op.tool_id, object_id=UNNAMED)
        .exclude(operation=op)
        .exists()
    ):
        return True  # The same call has made an object before, and which one is not known.
    makers = Effect.objects.filter(object_id=observation.object_id).exclude(operation=op)
    others = Operation.objects.filter(tool=op.tool_id, pk__in=makers.values("operation"))
    if not observation.object_id:
        return False
    # Two accounts may share their objects, or may each count from 1.
    others = others.order_by("-first_attempt_at")
    latest = {others.first(), others.filter(account=op.account).first() if op.account else None}
    scopes = ({**payloads.scope_of(it), "item": observation.body} for it in latest if it)
    with suppress(TemplateFailure):
        return any(matches(op.contract, scope) for scope in scopes)
    return True
