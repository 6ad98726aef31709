from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from approvals.budgets import coverage, services, usage, words
from approvals.models import Budget
from console.access.forms import TOOLS_HELP
from console.approvals import amounts
from console.frame.base import ConsoleAdmin, button, view
from console.frame.navigation import Entry, Section
from console.frame.responses import person_of, refusal_as_message, show
from foundation import clock
from foundation.durations import format_duration
from foundation.errors import INVALID_REQUEST, NOT_FOUND, Refusal
from tenants.models import Principal
from tenants.roles import Role, on_every_tool

_MANAGER = on_every_tool(Role.ADMIN)
_HOLDERS_SHOWN = 5
_GONE = "That budget has been removed or renamed, so nothing was done."


class BudgetForm(forms.Form):
    name = forms.CharField()
    count = forms.CharField(label="Most calls", required=False)
    amount = forms.CharField(
        label="Most in amounts",
        required=False,
        help_text="In the unit of the contracts' amount: if that is cents, 50000 is 500.00.",
    )
    currency = forms.CharField(
        required=False, help_text="A code such as USD. Only calls in that currency are covered."
    )
    per = forms.CharField(initial="24h", help_text="The sliding window, like 1m, 24h or 30d.")
    by = forms.ChoiceField(
        label="The limit is for",
        required=False,
        choices=[
            ("", "all calls together"),
            (Budget.By.ON_BEHALF_OF.value, "each customer (on_behalf_of)"),
            (Budget.By.ACCOUNT.value, "each account"),
        ],
    )
    agent = forms.CharField(required=False, help_text="Leave it empty for one that all share.")
    tools = forms.CharField(initial="*", help_text=TOOLS_HELP)
    then = forms.ChoiceField(
        label="A call that does not fit",
        choices=[
            (Budget.Then.STOP.value, "is stopped"),
            (Budget.Then.WAIT.value, "waits for room"),
        ],
    )


@admin.register(Budget)
class BudgetAdmin(ConsoleAdmin):
    entry = Entry("Budgets", "speed", Section.ACCESS, position=40)
    roles = [_MANAGER, on_every_tool(Role.OPERATOR), on_every_tool(Role.AUDITOR)]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return show(
            request,
            "budgets/budgets.html",
            title="Budgets",
            cards=[_card(budget) for budget in self.get_queryset(request).select_related("agent")],
            can_manage=_MANAGER in person_of(request).roles,
        )

    @view
    def new(self, request: HttpRequest) -> HttpResponse:
        """With `?name=`, it changes that budget."""
        person, name = _manager(request), request.GET.get("name", "")
        budget = self.get_queryset(request).filter(name=name).first()
        if name and not budget:
            messages.error(request, _GONE)
            return HttpResponseRedirect(self.url("changelist"))
        initial = _as_typed(budget) if budget else None
        form = BudgetForm(request.POST or None, initial=initial, label_suffix="")
        if form.is_valid():
            with refusal_as_message(request), transaction.atomic():
                wish = services.Wish(**form.cleaned_data)
                if budget:
                    seen = _as_seen(request, budget)
                    saved = services.change_budget(seen, wish, actor=person.label)
                else:
                    saved = services.add_budget(person.tenant, wish, actor=person.label)
                messages.success(request, f"Saved {saved}.")
                return HttpResponseRedirect(self.url("changelist"))
        return self.show(
            request,
            "budgets/budget.html",
            title=f"Change {budget}" if budget else "New budget",
            form=form,
            version=_version(budget) if budget else "",
        )

    @button
    def remove(self, request: HttpRequest, budget: Budget) -> str:
        person = _manager(request)
        with transaction.atomic():
            name = _as_seen(request, budget).name
            services.remove_budget(person.tenant, name, actor=person.label)
        return f"Removed {name}."


def _as_seen(request: HttpRequest, budget: Budget) -> Budget:
    """Locks it, and refuses if it is no longer as the person's page showed it."""
    locked = Budget.objects.select_for_update().filter(pk=budget.pk).first()
    if locked is None:
        raise Refusal(NOT_FOUND, _GONE)
    if request.POST.get("version", _version(locked)) != _version(locked):
        who = locked.agent.name if locked.agent else "all agents"
        detail = (
            f"Someone changed {locked} meanwhile, so nothing was done. It now allows {who} "
            f"{words.limit_in_words(locked)} on {', '.join(locked.tools)}, "
            f"and a call that does not fit must {locked.then}."
        )
        raise Refusal(INVALID_REQUEST, detail)
    return locked


def _version(budget: Budget) -> str:
    return sha256(repr([budget.pk, _as_typed(budget)]).encode()).hexdigest()[:16]


def _manager(request: HttpRequest) -> Principal:
    if _MANAGER not in person_of(request).roles:
        raise PermissionDenied
    return person_of(request)


class Meter(NamedTuple):
    what: str
    spent: str
    limit: str
    in_words: str


def _card(budget: Budget) -> dict[str, Any]:
    spenders = usage.by_holder(budget, clock.now())
    shown = spenders[:_HOLDERS_SHOWN] if budget.by else spenders or [("", usage.Usage())]
    contracts = coverage.contracts_under(budget)
    with_amounts = [contract for contract in contracts if contract.amount]
    units = {amounts.unit_of_amount(contract, {}) for contract in with_amounts}
    unit = units.pop() if len(units) == 1 else amounts.Unit()
    is_partial = budget.max_amount is not None and len(with_amounts) < len(contracts)
    return {
        "budget": budget,
        "version": _version(budget),
        "window": format_duration(budget.window),
        "limit": words.limit_in_words(budget),
        "holders": [
            (words.holder_in_words(budget, holder), _meters(budget, spent, unit))
            for holder, spent in shown
        ],
        "others": max(0, len(spenders) - len(shown)),
        "warnings": services.warnings_about(budget),
        "only_amounts_of": [contract.name for contract in with_amounts] if is_partial else [],
    }


def _meters(budget: Budget, spent: usage.Usage, unit: amounts.Unit) -> list[Meter]:
    meters = []
    if (count := budget.max_count) is not None:
        meters.append(Meter("Calls", str(spent.count), str(count), f"{spent.count:,} of {count:,}"))
    if budget.max_amount is not None:
        pair = (spent.amount, budget.max_amount)
        in_words = partial(words.amount_in_words, budget) if budget.currency else unit.show
        used, limit = map(words.plain, pair)
        meters.append(Meter("Amount", used, limit, " of ".join(map(in_words, pair))))
    return meters


def _as_typed(budget: Budget) -> dict[str, Any]:
    return {
        "name": budget.name,
        "count": budget.max_count,
        "amount": None if budget.max_amount is None else words.plain(budget.max_amount),
        "currency": budget.only_currency,
        "by": budget.by,
        "per": format_duration(budget.window),
        "agent": budget.agent,
        "tools": ", ".join(budget.tools),
        "then": budget.then,
    }
