"""Refunds made through Oncely, changes made behind its back, and `oncely reconcile`."""

import json
from dataclasses import replace
from itertools import count

from audit.models import Event
from operations.models import Incident, Operation
from recovery.models import Case
from sandbox.ledger import Entry
from tests.assurance.drilling import oncely
from tests.support.tools import KEYED


class Office:
    def __init__(self, world):
        self.world = world
        self.ledger = world.provider.ledger
        self._numbers = count(1)

    def refund(self, *faults, tool=KEYED, **fields):
        charge = f"ch_{next(self._numbers)}"
        self.world.faults.add(*faults, on=charge)
        return self.world.submit(tool, {"charge": charge, "amount": 900}, **fields)

    def refunds(self, number, tool=KEYED, **fields):
        """Settled, with no look at them still to come."""
        ops = [self.refund(tool=tool, **fields) for _ in range(number)]
        self.settle()
        return ops

    def settle(self):
        self.world.settle(looks=True)
        self.world.advance("10s")

    def entry(self, op):
        return self.world.effects(op)[0]

    def plant(self, tag="", *, status="succeeded", ago=5, **fields):
        made_at = self.world.provider.clock() - ago
        entry = Entry(f"re_x{next(self._numbers):05d}", "refund", tag, fields, status, made_at)
        self.ledger.record(entry)
        return entry

    def double(self, op):
        entry = self.entry(op)
        self.ledger.record(twin := replace(entry, id=f"{entry.id}_twin"))
        return twin

    def vanish(self, op):
        self.ledger.erase(entry := self.entry(op))
        return entry

    def reconcile(self, *options, tool=KEYED):
        result = oncely("reconcile", tool, "--json", *options)
        report = json.loads(result.stdout)
        assert result.exit_code == (0 if report["complete"] and not report["differences"] else 1)
        return report

    def differences(self, *options, **more):
        """Of a statement that is complete."""
        report = self.reconcile(*options, **more)
        assert report["complete"], report
        return found(report)

    def why_incomplete(self, *options, **more):
        report = self.reconcile(*options, **more)
        assert not report["complete"] and not report["differences"], report
        assert not cases()
        return report["statements"][0]["detail"]


def found(report):
    return sorted((each["kind"], each["object_id"]) for each in report["differences"])


def cases():
    return dict(Case.objects.filter(closed_at=None).values_list("operation", "cause"))


def incidents():
    return sorted(Incident.objects.filter(closed_at=None).values_list("kind", flat=True))


def rows_of(ops):
    ids = [op.id for op in ops]
    rows = Operation.objects.filter(pk__in=ids).order_by("id").values()
    return list(rows), Event.objects.filter(chain__in=ids).count()
