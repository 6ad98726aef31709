"""One of everything that a tenant can own. Each name holds `MARK`, so that a leak can be seen."""

from allauth.mfa.models import Authenticator
from axes.models import AccessAttempt

from approvals import decisions
from approvals.budgets import services as budgets
from approvals.models import Approval, Decision
from approvals.observing import services as observing
from assurance.overview import counting
from audit.models import Event
from notifications.callbacks import services as callbacks
from operations import pauses
from reconciliation.statements import differences, runs
from recovery.cases import claims, proposals
from recovery.models import Case, Remedy
from recovery.workflows import starting
from recovery.workflows.requests import WorkflowRequest
from tenants import accounts, services

MARK = "acme-"
TOOL = f"{MARK}refund"


def build_estate(world, operator) -> dict:
    """The ids and values that the table refers to. `operator` holds one of the cases."""
    tenant = world.tenant
    world.tool(
        "payments.refund_verified",
        name=TOOL,
        sensitive=["note"],
        reconcile={"deadline": "5s"},
        approval={"editable": ["amount"]},
    )
    world.tool("payments.charge")
    paused = tenant.tools.get(name=world.tool(name=f"{MARK}paused"))
    pauses.pause("test", tenant, paused)
    observing.observe("test", [paused], observing.LONGEST)
    agent = world.add_agent(f"{MARK}agent")
    person = world.add_person(f"{MARK}colleague", "operator", "approver")

    def refund(name, amount=1, **fields):
        return world.submit(TOOL, {"charge": MARK + name, "amount": amount}, agent=agent, **fields)

    done, held = refund("done", run_id="run-1"), refund("held", 20_000)
    step = {"tool": TOOL, "arguments": {"charge": f"{MARK}step", "amount": 1}}
    workflow, _ = starting.submit(agent, "workflow", WorkflowRequest(steps=[step]))
    world.settle()
    world.faults.add("drop_after", "lookup_error", times=None)
    for name in "abc":
        refund(name)
    world.settle()
    free, claimed, proposed = Case.objects.order_by("pk")
    claims.claim(operator, claimed.pk)
    proposals.propose(person, proposed.pk, Remedy.MARK_SUCCEEDED, free.version, "x", claiming=True)
    approval, granted = (Approval.objects.get(operation=op) for op in (held, refund("ok", 30_000)))
    decisions.decide(person, granted.pk, Decision.Choice.APPROVE, granted.digest, "")
    counting.catch_up()

    account = accounts.set_account(tenant.pk, f"{MARK}shop", {"TOKEN": "one", "SECOND": "two"})
    wish = budgets.Wish(f"{MARK}budget", "1h", count="1000")
    return {
        "tool": done.tool_id,
        "tool_name": TOOL,
        "paused_tool": paused.pk,
        "done": done.pk,
        "provider_key": done.provider_key,
        "held": held.pk,
        "workflow": workflow.pk,
        "approval": approval.pk,
        "digest": approval.digest,
        "granted": granted.pk,
        "granted_digest": granted.digest,
        "free": free.pk,
        "claimed": claimed.pk,
        "proposed": proposed.pk,
        "version": free.version,
        "next_version": free.version + 1,
        "event": Event.objects.get(chain=done.pk, seq=1).pk,
        "budget": budgets.set_budget(tenant, wish).pk,
        "difference": _difference(done.tool).pk,
        "account": account.pk,
        "account_name": account.name,
        "provider": world.sandbox.url,
        "endpoint": callbacks.add(tenant.pk, "test", f"{world.sandbox.url}/{MARK}hook")[0].pk,
        **_principals(world, agent, person),
    }


def _difference(tool):
    books, kind = runs.books_of(tool), differences.Kind.UNTAGGED
    difference = differences.drafted(books, books.opened_at, kind, f"{MARK}object", "By hand.")
    difference.save()
    return difference


def _principals(world, agent, person) -> dict:
    leaver, newcomer = (world.add_person(MARK + name, "auditor") for name in ("leaver", "newcomer"))
    services.deactivate(leaver)
    group = services.add_group(world.tenant, f"{MARK}group")
    services.add_member(person, group.name)
    world.key_of(person)
    Authenticator.objects.create(user=person, type=Authenticator.Type.TOTP, data={})
    AccessAttempt.objects.create(username=person.username, failures_since_start=99)
    ids = {"leaver": leaver.pk, "newcomer": newcomer.pk, "group": group.pk}
    for name, principal in (("agent", agent), ("person", person)):
        ids[name] = principal.pk
        ids[f"{name}_key"] = principal.keys.get().pk
        ids[f"{name}_grant"] = principal.grants.first().pk
    return ids
