"""What the review is about, read once from the database and the settings."""

import os
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db import connection
from django.db.models import Count
from guardian.models import UserObjectPermission

from approvals.models import Budget
from approvals.observing.services import running
from assurance.assess.markdown import NOT_PROVIDED, Basis, code, listed, text
from assurance.assess.tool_facts import ToolFacts
from assurance.drill.results import Check
from assurance.models import Drill
from assurance.telemetry import heartbeats
from audit.models import Checkpoint
from contracts.format.environment import NotConfigured
from contracts.format.rules import AnswerRule
from contracts.models import ContractVersion, Tool
from contracts.versions import contract_of
from foundation import clock
from notifications.models import Channel
from operations.models import Incident, Operation
from operations.pauses import covering
from operations.states import SETTLED, State
from tenants.models import DEFAULT_TENANT, Principal, Tenant
from tenants.roles import Action, Role

_MOST_NAMES = 3


@dataclass(frozen=True)
class Facts:
    tenant: Tenant
    at: datetime
    tools: list[ToolFacts]
    principals: list[Principal]
    channels: list[Channel]
    unsettled: dict[str, int]
    checkpoint: Checkpoint | None
    silences: dict[heartbeats.Part, timedelta | None]
    is_embedded: bool

    @property
    def writers(self) -> list[ToolFacts]:
        return [tool for tool in self.tools if tool.writes]

    def names(self, tools: list[ToolFacts]) -> str:
        if tools == self.writers and len(tools) > _MOST_NAMES:
            return f"all {len(tools)} tools that change something"
        return listed([tool.name for tool in tools])

    def command(self, words: str) -> str:
        tenant = "" if self.tenant.name == DEFAULT_TENANT else f" --tenant {self.tenant.name}"
        return code(f"oncely {words}{tenant}")

    def commands(self, verb: str, tools: list[str]) -> str:
        return listed(self.command(f"{verb} {tool}") for tool in tools)

    @property
    def approvable(self) -> list[ToolFacts]:
        return [tool for tool in self.tools if tool.writes or tool.quorums]

    @property
    def by_destination(self) -> list[list[ToolFacts]]:
        places = defaultdict(list)
        for tool in self.tools:
            places[tool.contract.transport, tool.destination].append(tool)
        return list(places.values())

    @property
    def rules_of_no_effect(self) -> list[tuple[ToolFacts, AnswerRule]]:
        return [(tool, rule) for tool in self.tools for rule in tool.rules_of_no_effect]

    @property
    def unset_variables(self) -> list[str]:
        unset = set()
        for setting in (each for tool in self.tools for each in tool.contract.connection.settings):
            try:
                setting.resolve()
            except NotConfigured:
                unset |= {name for name in setting.variables if not os.getenv(name, "").strip()}
        return sorted(unset)

    @property
    def sets_retention(self) -> bool:
        return bool(os.getenv("ONCELY_RETENTION"))

    @property
    def notified(self) -> str:
        return listed(f"{code(c.name)} ({text(', '.join(c.topics))})" for c in self.channels)

    def drilled(self, *checks: Check) -> str:
        """How these checks went, over all tools."""
        if not checks:
            return Basis.DECLARED.on("No drill plays this")
        if failed := [tool.name for tool in self.tools if tool.basis(*checks) is Basis.REFUTED]:
            return Basis.REFUTED.on(listed(failed))
        if held := sum(tool.basis(*checks) is Basis.CONFIRMED for tool in self.tools):
            return Basis.CONFIRMED.on(f"{held} of {len(self.tools)} tools")
        return Basis.DECLARED.on("Not run")

    @property
    def is_proven(self) -> bool:
        return bool(self.tools) and all(t.guarantee_basis is Basis.CONFIRMED for t in self.writers)

    @property
    def administrators(self) -> str:
        names = [text(each.name) for each in self.principals if Role.ADMIN in each.roles]
        return ", ".join(names) or NOT_PROVIDED


def gather(tenant: Tenant) -> Facts:
    now = clock.now()
    active = Principal.objects.filter(tenant=tenant, is_active=True).order_by("name")
    principals = {each.pk: each for each in active.prefetch_related("grants", "memberships__group")}
    holders: dict[str, dict[Action, list[Principal]]] = defaultdict(lambda: defaultdict(list))
    held = UserObjectPermission.objects.filter(user__in=active).order_by("user__name")
    for tool_id, codename, user in held.values_list("object_pk", "permission__codename", "user"):
        holders[tool_id][Action(codename)].append(principals[user])

    stored = Tool.objects.filter(tenant=tenant).select_related("current").order_by("name")
    current = {tool.name: tool.current for tool in stored if tool.current}
    drills = list(
        Drill.objects.filter(version__tool__tenant=tenant).select_related("version").order_by("-pk")
    )
    incidents = list(Incident.objects.filter(tool__tenant=tenant, closed_at=None))
    budgets = list(Budget.objects.filter(tenant=tenant))
    channels = list(Channel.objects.filter(tenant=tenant))
    observed = {each.tool_id: each for each in running(now).filter(tool__tenant=tenant)}
    # A retired tool matters only while it can still offset another.
    in_use = {tool.name for tool in stored if tool.current and not tool.retired_at}
    rules = [contract_of(current[name].pk).compensation for name in in_use]
    in_use |= {rule.tool for rule in rules if rule}

    def about(name: str, version: ContractVersion) -> ToolFacts:
        compensation = contract_of(version.pk).compensation
        return ToolFacts(
            version=version,
            offset_version=current.get(compensation.tool) if compensation else None,
            drills=[drill for drill in drills if drill.version.tool_id == version.tool_id],
            holders=holders[str(version.tool_id)],
            budgets=[budget for budget in budgets if budget.covers_tool(name)],
            channels=channels,
            incidents=[incident for incident in incidents if incident.version_id == version.pk],
            observation=observed.get(version.tool_id),
            is_paused=covering(tenant.pk, version.tool_id).exists(),
        )

    unsettled = Operation.objects.filter(
        tenant=tenant, environment=settings.ONCELY_ENVIRONMENT, state__in=set(State) - SETTLED
    )
    return Facts(
        tenant=tenant,
        at=now,
        tools=[about(name, version) for name, version in current.items() if name in in_use],
        principals=list(principals.values()),
        channels=channels,
        unsettled=dict(unsettled.values_list("state").annotate(Count("pk"))),
        checkpoint=Checkpoint.objects.filter(tenant_id=tenant.pk)
        .defer("statement")
        .order_by("number")
        .last(),
        silences=heartbeats.silences(now),
        is_embedded=connection.vendor == "sqlite",
    )
