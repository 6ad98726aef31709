"""Beginning and ending an observation."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet

from approvals.models import Observation
from contracts.access import require
from contracts.models import Tool
from contracts.spelling import suggestion
from foundation import clock
from foundation.durations import format_duration
from foundation.errors import FORBIDDEN, INVALID_REQUEST, NOT_FOUND, Refusal
from foundation.locks import lock_name
from foundation.rows import select
from tenants import names, trail
from tenants.models import Principal, Tenant
from tenants.roles import Action, Role, on_every_tool

DEFAULT_LENGTH = timedelta(days=7)
LONGEST = timedelta(days=90)


def running(now: datetime) -> QuerySet[Observation]:
    observations = Observation.objects.filter(is_over=False, until__gt=now)
    return observations.select_related("tool__tenant").order_by("tool__name")


def latest(tool: Tool) -> Observation | None:
    return Observation.objects.filter(tool=tool).order_by("pk").last()


def version_of(observation: Observation | None) -> str:
    """Changes whenever a person begins, prolongs or ends the observing of its tool."""
    return f"{observation.pk}:{observation.until.timestamp()}" if observation else ""


def tools_matching(tenant: Tenant, pattern: str) -> list[Tool]:
    globs, tools = names.globs(pattern), list(Tool.objects.filter(tenant=tenant).order_by("name"))
    for glob in globs:
        if not any(names.covers([glob], tool.name) for tool in tools):
            hint = suggestion(glob, [tool.name for tool in tools]) or "."
            raise Refusal(NOT_FOUND, f"No tool of the tenant {tenant.name} matches `{glob}`{hint}")
    return [tool for tool in tools if names.covers(globs, tool.name)]


@transaction.atomic
def observe(actor: str, tools: Sequence[Tool], length: timedelta) -> list[Observation]:
    """Until `length` from now. One that is running keeps its report, and gets the new end."""
    if not timedelta() < length <= LONGEST:
        detail = f"A tool is observed for more than 0, and at most {format_duration(LONGEST)}."
        raise Refusal(INVALID_REQUEST, detail, field="for")
    _lock()
    now, observations = clock.now(), []
    for tool in tools:
        _close_lapsed(Observation.objects.filter(tool=tool), now)
        observation, is_new = Observation.objects.update_or_create(
            tool=tool,
            is_over=False,
            defaults={"actor": actor, "until": now + length},
            create_defaults={"actor": actor, "until": now + length, "since": now},
        )
        kind = "observing_began" if is_new else "observing_changed"
        trail.record(tool.tenant_id, actor, kind, tool=tool.name, until=str(observation.until))
        observations.append(observation)
    return observations


@transaction.atomic
def enforce(actor: str, tools: Sequence[Tool]) -> list[Observation]:
    """Returns those that it ended. Safe to repeat."""
    _lock()
    ended = list(running(now := clock.now()).filter(tool__in=tools))
    for observation in ended:
        observation.until = now
        _close(observation, actor, "enforced")
    return ended


def close_lapsed() -> int:
    """Writes their end to the audit trail. The guards do not wait for this."""
    if not select(Observation, "NOT is_over AND until <= %s", [now := clock.now()]):
        return 0
    with transaction.atomic():
        _lock()
        return _close_lapsed(Observation.objects.all(), now)


def may_observe(person: Principal) -> bool:
    """It lifts budgets, which span tools."""
    return on_every_tool(Role.ADMIN) in person.roles


@transaction.atomic
def observe_as(person: Principal, tool: Tool, length: timedelta, seen: str) -> Observation:
    """`seen` is the `version_of` the latest observation that the person's page showed."""
    if not may_observe(person):
        raise Refusal(FORBIDDEN, "Only an admin of every tool may observe one.")
    _lock()
    if seen != version_of(latest(tool)):
        detail = f"Someone observed or enforced {tool} after this page was loaded. Look again."
        raise Refusal(INVALID_REQUEST, detail)
    return observe(person.label, [tool], length)[0]


def enforce_as(person: Principal, tool: Tool) -> bool:
    """Whoever may stop a tool may also put its rules back in force, from any page."""
    require(person, Action.PAUSE, tool.pk)
    return bool(enforce(person.label, [tool]))


def _lock() -> None:
    lock_name("observing")


def _close_lapsed(observations: QuerySet[Observation], now: datetime) -> int:
    lapsed = list(observations.filter(is_over=False, until__lte=now).order_by("tool__tenant"))
    for observation in lapsed:
        _close(observation, "system:sweep", "time_ran_out")
    return len(lapsed)


def _close(observation: Observation, actor: str, reason: str) -> None:
    observation.is_over = True
    observation.save(update_fields=["is_over", "until"])
    tool = observation.tool
    trail.record(tool.tenant_id, actor, "observing_ended", tool=tool.name, reason=reason)
