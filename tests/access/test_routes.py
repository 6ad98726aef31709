"""Every route and console page, against every role and against outsiders."""

import re
from dataclasses import dataclass
from datetime import timedelta

import pytest
import time_machine
from django.db import transaction
from django.test import Client
from django.urls import get_resolver

from audit.models import Event
from foundation.errors import Refusal
from tenants import services
from tenants.models import Principal
from tests.access.estate import MARK, build_estate
from tests.access.table import ALL, API, CONSOLE, PEOPLE, WITHOUT_ROLES
from tests.console.people import console
from tests.tenants.people import quick_hashing  # noqa: F401

# They hold every role, but on other tools or in another tenant.
OUTSIDERS = ("other tools", "other tools' agent", "other tenant", "other tenant's agent")
# A superuser has no role, and being one counts for nothing.
VISITORS = (*sorted(ALL), "nobody", "superuser", *OUTSIDERS)
REFUSALS = (401, 403, 404)


@dataclass
class Outcome:
    status: int
    text: str
    was_refused: bool
    changed_the_tenant: bool


class Visits:
    """Makes requests as each visitor, and undoes what each one did."""

    def __init__(self, world, monkeypatch):
        self.world, self.values, self.refusals = world, {}, []
        foreign = services.add_tenant("foreign")
        self.principals = {role: world.add_person(role, role) for role in PEOPLE} | {
            "agent": world.agent,
            "superuser": world.add_person("superuser", "auditor"),
            "other tools": world.add_person("narrow", *PEOPLE, tools="other.*"),
            "other tools' agent": world.add_agent("narrow", "other.*"),
            "other tenant": world.add_person("stranger", *PEOPLE, tenant=foreign),
            "other tenant's agent": world.add_agent("stranger", tenant=foreign),
        }
        services.remove_grant(self.principals["superuser"].grants.get())
        Principal.objects.filter(name="superuser").update(is_superuser=True)
        self.api = {name: world.api(each) for name, each in self.principals.items()}
        self.console = {name: console(each) for name, each in self.principals.items()}
        self.api["nobody"] = self.console["nobody"] = Client()

        # Buttons and bulk routes report a refusal in their answer, not in its status.
        make = Refusal.__init__

        def noted(refusal, code, *args, **extra):
            self.refusals.append(code.status)
            make(refusal, code, *args, **extra)

        monkeypatch.setattr(Refusal, "__init__", noted)

    def build_estate(self):
        self.values = build_estate(self.world, self.principals["operator"])

    def make(self, visitor, route) -> Outcome:
        events = Event.objects.filter(tenant_id=self.world.tenant.pk)
        before = events.count()
        self.refusals.clear()
        with transaction.atomic():
            response = self._send(visitor, route)
            text = b"".join(response).decode()
            changed = events.count() > before
            transaction.set_rollback(True)
        response.client.cookies.pop("messages", None)
        to_sign_in = response.get("Location", "").startswith("/admin/login/")
        statuses = {response.status_code, *self.refusals}
        refused = to_sign_in or not statuses.isdisjoint(REFUSALS)
        return Outcome(response.status_code, text, refused, changed)

    def _send(self, visitor, route):
        path = re.sub("<.*>", f"{{{route.on}}}", route.pattern)
        address, is_api = self._filled(f"/{path}{route.query}"), path.startswith("api/")
        client = (self.api if is_api else self.console)[visitor]
        if route.method == "GET":
            first = client.get(address)
            is_found = re.fullmatch("[^?]*/change/", first.get("Location", ""))
            return client.get(first["Location"]) if is_found else first
        options = {"format": "json", "headers": {"Idempotency-Key": "k"}} if is_api else {}
        return getattr(client, route.method.lower())(address, self._filled(route.data), **options)

    def _filled(self, value):
        if isinstance(value, dict):
            return {name: self._filled(member) for name, member in value.items()}
        if isinstance(value, list):
            return [self._filled(member) for member in value]
        return value.format_map(self.values) if isinstance(value, str) else value


@pytest.fixture
def visits(world, monkeypatch, settings):
    settings.ONCELY_CALLBACK_HOSTS = ["127.0.0.1"]
    return Visits(world, monkeypatch)


def fault_in(outcome, visitor, route):
    # What the visitor asked for may be said back.
    unasked = re.sub(
        f'tool={MARK}|`{MARK}(refund|shop)`|name="tool" value="{MARK}', "", outcome.text
    )
    if visitor in route.who:
        if outcome.was_refused or outcome.status >= 400:
            return "is refused"
        if route.method != "GET":
            return not outcome.changed_the_tenant and "changes nothing, or is not audited"
        return MARK not in outcome.text and not route.is_blank and "is shown nothing"
    if outcome.changed_the_tenant:
        return "changes the tenant"
    if visitor == "other tenant" and route.adds:
        return "SECOND" in outcome.text and "is shown the tenant's things"
    if visitor not in ALL and MARK in unasked:
        return "is shown the tenant's things"
    if visitor == "other tenant" and route.on and outcome.status != 404:
        return "is not told 404"
    # Outsiders use the lists and forms of their own; they have just been seen to get nothing more.
    has_own_use = visitor not in ALL and visitor != "nobody" and not route.on
    return not (outcome.was_refused or has_own_use or route.is_quiet) and "is not refused"


def served(patterns=None, prefix=""):
    for pattern in patterns or get_resolver().url_patterns:
        path = prefix + str(pattern.pattern)
        if hasattr(pattern, "url_patterns"):
            yield from served(pattern.url_patterns, path) if pattern.url_patterns else ()
        else:
            yield path, getattr(pattern.callback, "view_class", None)


def test_the_table_has_every_route_and_no_other():
    routes = dict(served())
    assert set(routes) == {route.pattern for route in API + CONSOLE} | set(WITHOUT_ROLES)
    methods = {
        (method, path)
        for path, view in routes.items()
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE")
        if path.startswith("api/v1/") and hasattr(view, method.lower())
    }
    assert methods == {(route.method, route.pattern) for route in API}


def test_each_route_serves_those_whom_the_table_names_and_nobody_else(visits):
    visits.build_estate()
    faults = [
        f"{route}: {visitor} {fault} ({outcome.status})"
        for route in API + CONSOLE
        for visitor in VISITORS
        if (fault := fault_in(outcome := visits.make(visitor, route), visitor, route))
    ]
    assert not faults, "\n".join(faults)


def test_no_list_filter_search_or_count_tells_of_another_tenant(visits):
    lists = [r for r in API + CONSOLE if r.method == "GET" and not r.on and "{" not in r.query]
    moment = visits.world.now()

    def seen():
        visits.world.ahead, ahead = timedelta(), visits.world.ahead
        with time_machine.travel(moment, tick=False):
            texts = {str(route): visits.make("other tenant", route).text for route in lists}
        visits.world.ahead = ahead
        # CSRF tokens, and the record of the export itself.
        return {
            name: re.sub(r'value="\w{64}"|.*audit\.exported.*', "", text)
            for name, text in texts.items()
        }

    before = seen()
    visits.build_estate()
    for name, text in seen().items():
        assert text == before[name], name


def test_routes_without_roles_give_a_stranger_what_the_table_says(db, client):
    def status(address):
        return client.get(address, headers={"Forwarded": "for=unknown"}).status_code

    assert {address: status(address) for address, _ in WITHOUT_ROLES.values()} == dict(
        WITHOUT_ROLES.values()
    )
