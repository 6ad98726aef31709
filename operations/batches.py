"""Storing many submissions in one commit, with the results that they would have had apart."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from contracts.arguments import TooSlow
from contracts.schemas import time_limit
from foundation import rows
from foundation.database import TRANSIENT
from foundation.errors import Refusal
from operations import fingerprints, submission, twins
from operations.models import Operation
from operations.requests import Submission, checked_key
from operations.submission import CurrentTool, Draft, Submitted
from operations.writer import Change, changing
from tenants.models import Principal


@dataclass(frozen=True)
class Asked:
    agent: Principal
    key: Any
    request: Submission
    traceparent: str


def submit(asked: Asked) -> Submitted:
    return submission.submit(asked.agent, asked.key, asked.request, asked.traceparent)


def submit_all(batch: Sequence[Asked]) -> list[Submitted | Refusal]:
    """All are one agent's."""
    results: list[Submitted | Refusal] = []
    together = store_together(batch)
    with time_limit.shared():
        for asked, stored in zip(batch, together, strict=True):
            try:
                results.append(Submitted(stored, replayed=False) if stored else submit(asked))
            except Refusal as refusal:
                results.append(refusal)
    return results


def store_together(batch: Sequence[Asked]) -> list[Operation | None]:
    """None for each that must go by itself, such as a replay or a refusal."""
    stored: dict[int, Operation] = {}
    if new := _with_new_keys(batch):
        try:
            with changing(batch[0].agent.label) as change, time_limit.shared(0):
                drafts = dict(_drafts(change, batch, new))
                twins.look_ahead(change, [(op, arguments) for op, arguments, _ in drafts.values()])
                for position, drafted in drafts.items():
                    with suppress(Refusal):
                        stored[position] = submission.admit(change, drafted)
        except TRANSIENT:
            raise
        except Exception:
            # Most likely another process has one of the keys, or a twin. Apart, that is settled.
            stored.clear()
    return [stored.get(position) for position in range(len(batch))]


def _drafts(
    change: Change, batch: Sequence[Asked], new: dict[int, tuple[str, CurrentTool]]
) -> Iterator[tuple[int, Draft]]:
    for position, (key_hash, tool) in new.items():
        asked = batch[position]
        try:
            request = submission.as_pinned(asked.agent, asked.request)
            yield (
                position,
                submission.draft(
                    change, asked.agent, tool, key_hash, request, traceparent=asked.traceparent
                ),
            )
        except TooSlow:
            # It would hold up those stored with it, and those waiting for the next commit.
            return
        except Refusal:
            continue


def _with_new_keys(batch: Sequence[Asked]) -> dict[int, tuple[str, CurrentTool]]:
    """Up to the first key that comes twice: what follows must not overtake it on a target."""
    positions: dict[str, int] = {}
    for position, asked in enumerate(batch):
        with suppress(Refusal):
            key_hash = fingerprints.key_hash(asked.agent.tenant_id, checked_key(asked.key))
            if positions.setdefault(key_hash, position) != position:
                break
    names = {key_hash: batch[position].request.tool for key_hash, position in positions.items()}
    new: dict[int, tuple[str, CurrentTool]] = {}
    for name in set(names.values()):
        keys = [key_hash for key_hash in names if names[key_hash] == name]
        with suppress(Refusal):
            tool, any_is_used = submission.callable_tool(batch[0].agent, name, *keys)
            used = _used(keys) if any_is_used else []
            new |= {positions[each]: (each, tool) for each in keys if each not in used}
    return dict(sorted(new.items()))


def _used(key_hashes: list[str]) -> list[str]:
    sql = f"SELECT key_hash FROM operations_operation WHERE {rows.one_of('key_hash')}"
    sql += " UNION SELECT plain_key_hash FROM operations_modelcall"
    sql += f" WHERE {rows.one_of('plain_key_hash')}"
    return [key_hash for (key_hash,) in rows.fetch(sql, [key_hashes, key_hashes])]
