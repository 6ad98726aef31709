"""What is wrong with the broker, the database, the workers and the tools."""

from collections.abc import Iterator
from datetime import timedelta
from enum import StrEnum
from typing import NamedTuple

import pgtrigger
import redis
from django.conf import settings
from django.db import connection
from django.db.models import Count, Exists, Min, OuterRef, Q
from django.utils import timezone

from approvals.budgets.services import stoppages
from approvals.observing.services import running
from assurance.explain.record import when
from connectors import provider
from contracts.format.environment import NotConfigured
from contracts.models import Tool
from contracts.versions import contract_of
from foundation import clock
from foundation.durations import format_duration
from foundation.errors import Refusal
from operations.environments import services as environments
from operations.models import Incident, Operation, Pause
from operations.runners import presence
from operations.states import Work
from tenants import vault
from tenants.models import Tenant

OVERDUE = timedelta(minutes=1)
NEARLY_FULL = 0.9
CLOCK_TOLERANCE = timedelta(seconds=5)


class Level(StrEnum):
    OK = "ok"
    ADVICE = "advice"
    PROBLEM = "problem"


class Symptom(NamedTuple):
    level: Level
    message: str


def of_the_broker() -> Iterator[tuple[str, Symptom]]:
    if settings.ONCELY_REDIS_URL:
        yield from about("redis", _redis(), "It answers.")


def of_a_migrated_database() -> Iterator[tuple[str, Symptom]]:
    yield from about("database", _database(), f"{connection.display_name}, migrated.")
    yield from about("secret", _secret(), "It opens every stored key.")
    yield from about("work", _work(), "Nothing is overdue.")
    yield from about("tools", _tools(), "Each has its address and credentials here.")
    yield from (("policy", symptom) for symptom in _observed())


def about(subject: str, found: Iterator[Symptom], healthy: str) -> list[tuple[str, Symptom]]:
    return [(subject, finding) for finding in list(found) or [Symptom(Level.OK, healthy)]]


def _redis() -> Iterator[Symptom]:
    try:
        url = settings.ONCELY_REDIS_URL
        with redis.Redis.from_url(url, socket_connect_timeout=5, socket_timeout=5) as server:
            server.ping()
    except redis.RedisError as error:
        yield Symptom(Level.PROBLEM, f"ONCELY_REDIS_URL: {error}")
    except ValueError:
        yield Symptom(Level.PROBLEM, "ONCELY_REDIS_URL: write it like redis://host:6379/0")


def _database() -> Iterator[Symptom]:
    if reason := environments.objection():
        yield Symptom(Level.PROBLEM, reason)
    if connection.vendor != "postgresql":
        return
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT name FROM pg_settings "
            "WHERE name IN ('fsync', 'synchronous_commit') AND setting = 'off'"
        )
        for (name,) in cursor.fetchall():
            yield Symptom(
                Level.PROBLEM,
                f"{name} is off, so a crash can forget a call that was sent, and repeat it.",
            )
        cursor.execute(
            "SELECT current_setting('transaction_read_only') = 'on', SUM(numbackends), "
            "current_setting('max_connections')::int FROM pg_stat_database"
        )
        is_read_only, clients, most = cursor.fetchone()
    if is_read_only:
        yield Symptom(Level.PROBLEM, "It is read-only. Does the address lead to the primary?")
    if clients >= most * NEARLY_FULL:
        yield Symptom(
            Level.PROBLEM,
            f'{clients} of its {most} connections are in use, and past them it says "too many '
            'clients". Raise max_connections, or put PgBouncer in front.',
        )
    for model, trigger in pgtrigger.registered():
        _, enabled = trigger.get_installation_status(model)
        if not enabled:
            table = model._meta.db_table
            yield Symptom(Level.PROBLEM, f"The trigger {trigger.name} on {table} is not in force.")
    if (skew := abs(clock.now() - timezone.now())) > CLOCK_TOLERANCE:
        yield Symptom(Level.ADVICE, f"Its clock and this host's differ by {_roughly(skew)}.")


def _secret() -> Iterator[Symptom]:
    try:
        vault.check()
    except Refusal as refusal:
        yield Symptom(Level.PROBLEM, refusal.detail)


def _work() -> Iterator[Symptom]:
    now, here = clock.now(), settings.ONCELY_ENVIRONMENT
    overdue = Operation.objects.filter(due_at__lt=now - OVERDUE)
    for pause in Pause.objects.select_related("tenant", "tool"):
        scope = pause.tool or (f"The tenant {pause.tenant}" if pause.tenant else "Everything")
        yield Symptom(Level.ADVICE, f"{scope} was paused by {pause.actor}. See `oncely resume`.")
        covered = {name: value for name in ("tenant", "tool") if (value := getattr(pause, name))}
        overdue = overdue.exclude(work=Work.SEND, **covered)
    tools = list(Tool.objects.select_related("tenant").order_by("name"))
    unserved = presence.without_a_runner(tools)
    for tool in (tool for tool in tools if tool.pk in unserved):
        waiting = Operation.objects.filter(tool=tool, work=Work.SEND, due_at__isnull=False).count()
        detail = f"No runner is alive, so its calls wait ({waiting} now). Start its program."
        yield Symptom(Level.PROBLEM, f"{tool.tenant}/{tool}: {detail}")
    overdue = overdue.exclude(work=Work.SEND, tool__in=unserved)
    queues = overdue.values_list("environment", "work").annotate(Count("pk"), Min("due_at"))
    for environment, work, count, oldest in queues:
        if environment != here:
            question = f"Does anything run with ONCELY_ENVIRONMENT={environment}?"
        elif work == Work.TIMER:
            question = "Are `oncely beat` and `oncely worker` running?"
        else:
            question = "Is `oncely worker` running? A limit or an incident also holds sends."
        late = _roughly(now - oldest)
        yield Symptom(Level.PROBLEM, f"{count} due for a {work}, up to {late} ago. {question}")


def _observed() -> Iterator[Symptom]:
    for each in running(clock.now()):
        yield Symptom(
            Level.ADVICE,
            f"{each.tool.tenant}/{each.tool} is observed until {when(each.until)}, so approvals "
            "and budgets hold none of its calls. See `oncely enforce`.",
        )


def _tools() -> Iterator[Symptom]:
    tools = Tool.objects.values_list("tenant__name", "name", "current_id").order_by("name")
    if not tools:
        yield Symptom(Level.ADVICE, "There are none yet. See `oncely tools apply`.")
    has_work = Exists(Operation.objects.filter(tool=OuterRef("pk"), due_at__isnull=False))
    for tenant, name, version_id in tools.filter(Q(retired_at=None) | has_work):
        contract = contract_of(version_id)
        try:
            provider.require_of_this_host(contract)
        except NotConfigured as error:
            yield Symptom(Level.PROBLEM, f"{tenant}/{name}: {error}")
    for owner in Tenant.objects.order_by("name"):
        yield from (Symptom(Level.ADVICE, f"{owner}: {each}") for each in stoppages(owner))
    for incident in Incident.objects.filter(closed_at=None).select_related("tool__tenant"):
        yield Symptom(Level.PROBLEM, f"{incident.tool.tenant}/{incident.tool}: {incident.detail}")


def _roughly(span: timedelta) -> str:
    seconds = int(span.total_seconds())
    unit = max(size for size in (1, 60, 3600, 86400) if size <= seconds)
    return format_duration(timedelta(seconds=seconds - seconds % unit))
