"""Values are typed only into password fields, which no draft keeps and no page fills in."""

from collections import Counter
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from console.access.base import ManagedAdmin, actor, posted
from console.frame.base import button
from console.frame.navigation import Entry, Section
from console.frame.responses import person_of
from console.operations import listing
from foundation.errors import INVALID_REQUEST, Refusal
from foundation.text import badge
from operations.accounts import services
from tenants import accounts, trail
from tenants.errors import NAME_TAKEN
from tenants.models import Account

_MOST_LISTED = 20


class AccountForm(forms.Form):
    name = forms.CharField(help_text="What calls name it by, like acme.")
    value_name = forms.CharField(
        label="Its first value's name",
        initial="TOKEN",
        help_text="A contract reads it as ${account.TOKEN}.",
    )
    value = forms.CharField(
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="It is never shown again.",
    )


class HeldFilter(admin.SimpleListFilter):
    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("held", "Held")]

    def queryset(self, request: HttpRequest, rows: QuerySet[Account]) -> QuerySet[Account]:
        if self.value() != "held":
            return rows
        return rows.filter(name__in=services.holds(person_of(request).tenant_id))


@admin.register(Account)
class AccountAdmin(ManagedAdmin):
    entry = Entry("Accounts", "key", Section.ACCESS, position=25)
    search_fields = ["name"]
    list_filter = [HeldFilter]
    detail_template = "access/account.html"
    empty_text = "An account holds one customer's tokens, for contracts that name an account."
    add_form = AccountForm

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).exclude(sealed="").defer("sealed")

    def get_list_display(self, request: HttpRequest) -> Any:
        holds = services.holds(person_of(request).tenant_id)

        def status(account: Account) -> str:
            return badge("held", "bad") if account.name in holds else badge("not held")

        return ["name", status, "values"]

    @admin.display(description="Values")
    def values(self, account: Account) -> str:
        return ", ".join(account.value_names)

    def detail_context(self, request: HttpRequest, obj: Account) -> dict[str, Any]:
        unsettled = services.unsettled(obj)
        return {
            "held": services.holds(obj.tenant_id).get(obj.name),
            "unsettled": unsettled[:_MOST_LISTED],
            "unsettled_count": unsettled.count(),
            "operations": listing.link(account=obj.name),
            "base_url": f"{self.url('changelist')}{obj.pk}",
        }

    def create(self, request: HttpRequest, values: dict[str, Any]) -> HttpResponse:
        tenant_id, name = person_of(request).tenant_id, values["name"]
        with transaction.atomic():
            trail.lock_tenant(tenant_id)
            if accounts.list_accounts(tenant_id).filter(name=name).exists():
                raise Refusal(NAME_TAKEN, f"There is an account {name}. Change it on its page.")
            first = {values["value_name"]: values["value"]}
            account = accounts.set_account(tenant_id, name, first, actor=actor(request))
        services.take_up_new_values(account, actor(request))
        messages.success(request, f"Added {account}.")
        return HttpResponseRedirect(self.url("change", account.pk))

    @button
    def set_values(self, request: HttpRequest, account: Account) -> str:
        typed = {name: posted(request, f"value-{name}") for name in account.value_names}
        values = {name: value for name, value in typed.items() if value}
        if (name := posted(request, "new_name").strip()) or posted(request, "new_value"):
            values[name] = posted(request, "new_value")
        if not self._change(request, account, {**values}):
            return "Those were its values already."
        return f"Set {', '.join(values)}. Calls from now on use what you typed."

    @button
    def unset(self, request: HttpRequest, account: Account) -> str:
        name = posted(request, "name")
        self._change(request, account, {name: None})
        return f"{account} no longer holds {name}."

    @button
    def remove(self, request: HttpRequest, account: Account) -> HttpResponse:
        _require_as_seen(request, account)
        count, seen = services.unsettled(account).count(), posted(request, "unsettled")
        if count > (int(seen) if seen.isdecimal() and len(seen) < 10 else 0):
            detail = f"Nothing was done: its unsettled operations now number {count}. See below."
            raise Refusal(INVALID_REQUEST, detail)
        stopped = services.remove_account(
            account.tenant_id, account.name, actor(request), force=count > 0
        )
        states = Counter(op.state.replace("_", " ") for op in stopped)
        fates = ", ".join(f"{number} {state}" for state, number in states.items())
        also = f" Its unsettled operations are now: {fates}." if stopped else ""
        messages.success(request, f"Removed {account}.{also}")
        return HttpResponseRedirect(self.url("changelist"))

    def _change(self, request: HttpRequest, account: Account, values: dict[str, Any]) -> bool:
        with transaction.atomic():
            trail.lock_tenant(account.tenant_id)
            _require_as_seen(request, account)
            now = accounts.set_account(
                account.tenant_id, account.name, values, actor=actor(request)
            )
        services.take_up_new_values(now, actor(request))
        return now.version != account.version


def _require_as_seen(request: HttpRequest, account: Account) -> None:
    account.refresh_from_db()
    if not account.sealed or request.POST.get("was") not in (None, str(account.version)):
        detail = "Nothing was done: the account changed after this page was loaded."
        raise Refusal(INVALID_REQUEST, detail)
