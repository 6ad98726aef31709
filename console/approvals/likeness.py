"""Finding the operations that are like one, and saying what that search left out.

Fingerprints are of no use across tools or people, so the arguments themselves are compared.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from contracts.access import permitted_tools
from contracts.format.credentials import MASK
from contracts.models import Tool
from foundation import exact_json
from foundation.numbers import with_integers
from operations import payloads
from operations.masking import mask_paths
from operations.models import Operation
from operations.representation import visible_to
from operations.states import SETTLED, WITHOUT_EFFECT
from tenants.models import Principal
from tenants.roles import Action

LATELY = timedelta(days=30)
# Arguments have no index. So many of each tool's calls are searched, and so many compared in full.
LATEST_CALLS, MOST_COMPARED = 20_000, 500
# What is spelled the same in a value and in its stored JSON.
_PLAIN_RUN = re.compile(r"[A-Za-z0-9_@.-]+")


class Relative(NamedTuple):
    operation: Operation
    likeness: str
    # It may be the very same intent.
    is_twin: bool

    @property
    def calls_for_care(self) -> bool:
        return self.is_twin and self.operation.state not in WITHOUT_EFFECT


class Findings(NamedTuple):
    relatives: list[Relative]
    gaps: list[str]


class _Values(NamedTuple):
    arguments: Any
    every: frozenset[str]
    required: frozenset[str]


@dataclass
class Search:
    """One person's, for all the approvals on a page."""

    person: Principal
    now: datetime

    def like(self, op: Operation) -> Findings:
        """Twins that did or may yet take effect come first."""
        alike = self._searched.filter(arguments__icontains=_rarest_text(op))
        by_text = [(other, _values(other)) for other in alike[: MOST_COMPARED + 1]]
        by_hash = [(other, _values(other)) for other in self._by_hash(op)[:MOST_COMPARED]]
        mine = _values(op)
        relatives = [
            relative
            for other, theirs in dict([*by_text, *self._masked, *by_hash]).items()
            if other.pk not in (op.pk, op.parent_id)
            and (relative := _compared(op, mine, other, theirs))
        ]
        relatives.sort(key=lambda r: (r.calls_for_care, r.is_twin, r.operation.pk), reverse=True)
        gaps = list(self._gaps)
        if max(len(by_text), len(self._masked)) > MOST_COMPARED:
            gaps.append(f"Of the calls that might match, the latest {MOST_COMPARED} were compared.")
        return Findings(relatives, gaps)

    def _by_hash(self, op: Operation) -> QuerySet[Operation]:
        same = Q(pk=op.twin_id)
        for name in ("twin_hash", "target_hash"):
            if value := getattr(op, name):
                same |= Q(**{name: value, f"{name}__gt": ""})
        return self._lately.filter(same)

    @cached_property
    def _lately(self) -> QuerySet[Operation]:
        recent = Q(state_since__gte=self.now - LATELY) | ~Q(state__in=SETTLED)
        return visible_to(self.person).filter(recent).select_related("requester").order_by("-id")

    @cached_property
    def _tools(self) -> list[Tool]:
        return list(permitted_tools(self.person, Action.VIEW).order_by("name"))

    @cached_property
    def _first_left_out(self) -> dict[Tool, Operation]:
        calls = Operation.objects.order_by("-id").only("created_at")
        return {
            tool: first
            for tool in self._tools
            for first in calls.filter(tool=tool)[LATEST_CALLS : LATEST_CALLS + 1]
        }

    @cached_property
    def _searched(self) -> QuerySet[Operation]:
        within = Q(tool__in=[tool for tool in self._tools if tool not in self._first_left_out])
        for tool, first in self._first_left_out.items():
            within |= Q(tool=tool, pk__gt=first.pk)
        return self._lately.filter(within)

    @cached_property
    def _masked(self) -> list[tuple[Operation, _Values]]:
        """Their stored arguments may hide the very value that is sought."""
        masked = self._searched.filter(arguments__icontains=exact_json.compact(MASK).strip('"'))
        return [(other, _values(other)) for other in masked[: MOST_COMPARED + 1]]

    @cached_property
    def _gaps(self) -> list[str]:
        gaps = [
            f"Of {tool.name}, only the latest {LATEST_CALLS:,} calls were searched."
            for tool, first in self._first_left_out.items()
            if first.created_at >= self.now - LATELY
        ]
        if self._searched.filter(purged_at__isnull=False).exists():
            gaps.append("Some calls' arguments are purged, and could not be compared.")
        if Tool.objects.filter(tenant=self.person.tenant_id).count() > len(self._tools):
            gaps.append("Tools that you cannot see were not searched.")
        return gaps


def _compared(op: Operation, mine: _Values, other: Operation, theirs: _Values) -> Relative | None:
    if op.account and other.account not in ("", op.account):
        return None
    if other.tool_id == op.tool_id and other.sent_fingerprint == op.sent_fingerprint:
        return Relative(other, "the same request", True)
    if mine.arguments is not None and mine.arguments == theirs.arguments:
        return Relative(
            other, "the same arguments", bool(mine.every) or other.tool_id == op.tool_id
        )
    if other.pk == op.twin_id or (op.twin_hash and other.twin_hash == op.twin_hash):
        return Relative(other, "a duplicate by the contract's rule", True)
    within_theirs = mine.required and mine.required <= theirs.every
    within_mine = theirs.required and theirs.required <= mine.every
    if within_theirs and (within_mine or len(mine.required) > 1):
        return Relative(other, "the same main values", True)
    if op.target_hash and other.target_hash == op.target_hash:
        return Relative(other, "the same target", False)
    if within_theirs or within_mine:
        return Relative(other, "some of the same values", len(theirs.required & mine.every) > 1)
    return None


def _values(op: Operation) -> _Values:
    arguments = _material(op, payloads.read(op).arguments)
    return _Values(arguments, frozenset(_texts(arguments)), _required(op, arguments))


def _material(op: Operation, arguments: Any) -> Any:
    if arguments is None:
        return None
    masked = mask_paths(with_integers(arguments), op.contract.immaterial)
    return {name: value for name, value in masked.items() if value != MASK}


def _required(op: Operation, arguments: Any) -> frozenset[str]:
    names = op.contract.arguments.get("required") or arguments or ()
    return frozenset(_texts([(arguments or {}).get(name) for name in names]))


def _texts(value: Any) -> Iterator[str]:
    """Whatever their names, case or type: another tool may call `charge` `charge_id`."""
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _texts(member)
    elif value not in (None, "", MASK):
        yield str(value).strip().lower()


def _rarest_text(op: Operation) -> str:
    """Something that a twin's stored arguments must hold too: an id, if there is one."""
    texts = _required(op, _material(op, op.arguments))
    runs = [(run == text, run) for text in sorted(texts) for run in _PLAIN_RUN.findall(text)]

    def rarity(found: tuple[bool, str]) -> tuple[bool, bool, int]:
        is_whole, run = found
        return is_whole and not run.isalpha(), not run.isdigit(), len(run)

    return max(runs, key=rarity, default=(False, ""))[1]
