from datetime import timedelta
from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from console.access.base import PrincipalAdmin, actor, as_seen, posted
from console.access.forms import AgentForm, optional_duration
from console.frame.base import button
from console.frame.navigation import Entry, Section
from console.frame.responses import person_of
from tenants import services
from tenants.models import Agent


@admin.register(Agent)
class AgentAdmin(PrincipalAdmin):
    entry = Entry("Agents", "smart_toy", Section.ACCESS, position=20)
    list_display = ["name", "standing", "tools", "on_behalf_of", "accounts"]
    detail_template = "access/agent.html"
    empty_text = "No agent has a key yet."
    add_form = AgentForm
    key_word = "key"

    def tools(self, agent: Agent) -> str:
        return ", ".join(grant.tools for grant in agent.grants.all())

    def on_behalf_of(self, agent: Agent) -> str:
        return agent.acts_for

    def create(self, request: HttpRequest, values: dict[str, Any]) -> HttpResponse:
        values["accounts"] = values["accounts"] or "*"
        values["expires_in"] = optional_duration(values["expires_in"])
        agent, key = services.add_agent(person_of(request).tenant, **values, actor=actor(request))
        return self.reveal(request, agent, self.key_word, key)

    @button
    def rotate_key(self, request: HttpRequest, agent: Agent) -> HttpResponse:
        grace = optional_duration(posted(request, "grace")) or timedelta()
        expires_in = optional_duration(posted(request, "expires_in"))
        with as_seen(request, agent, "its keys", lambda: agent.keys.count()):
            key = services.rotate_key(
                agent, grace=grace, expires_in=expires_in, actor=actor(request)
            )
        return self.reveal(request, agent, self.key_word, key)

    @button
    def pin(self, request: HttpRequest, agent: Agent) -> str:
        with as_seen(request, agent, "whom it acts for", lambda: agent.acts_for):
            services.pin_agent(agent, posted(request, "acts_for"), actor=actor(request))
        return f"{agent} acts for {agent.acts_for or 'whoever it names'}."

    @button
    def set_accounts(self, request: HttpRequest, agent: Agent) -> str:
        with as_seen(request, agent, "its accounts", lambda: agent.accounts):
            services.set_accounts(agent, posted(request, "accounts"), actor=actor(request))
        return f"{agent} may act for the accounts {agent.accounts}."

    @button
    def revoke(self, request: HttpRequest, agent: Agent) -> str:
        services.revoke_agent(agent, actor=actor(request))
        return f"Revoked {agent}."
