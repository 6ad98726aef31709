"""Every route, and who may use it. A route that is missing here fails `test_routes`.

`{name}` in a query or a body stands for that field of the `Estate`. Where a route takes an id, `on`
names the field that fills it.
"""

from dataclasses import dataclass, field, replace
from typing import Any

AGENT, APPROVER, OPERATOR = {"agent"}, {"approver"}, {"operator"}
AUDITOR, ADMIN = {"auditor"}, {"admin"}
PEOPLE = APPROVER | OPERATOR | AUDITOR | ADMIN
ALL = PEOPLE | AGENT


@dataclass(frozen=True)
class Route:
    method: str
    pattern: str
    who: set[str]
    on: str = ""
    data: dict[str, Any] = field(default_factory=dict)
    query: str = ""
    # What those who may use it are shown has nothing of the tenant's in it.
    is_blank: bool = False
    # Others are not refused; there is just nothing for them to do.
    is_quiet: bool = False
    # In another tenant it makes an object of that name.
    adds: bool = False

    def __str__(self) -> str:
        return f"{self.method} /{self.pattern}{self.query}"


def get(pattern, who, on="", **options):
    return Route("GET", pattern, who, on, **options)


def post(pattern, who, on="", /, **data):
    return Route("POST", pattern, who, on, data)


def under(prefix, *routes):
    return [replace(route, pattern=prefix + route.pattern) for route in routes]


def button(name, who, on, /, **data):
    return post(f"<object_id>/{name}/", who, on, **data)


def pages(who, on, *queries):
    lists = [get("", who, query=query) for query in ("", *queries)]
    return [*lists, get("<object_id>/change/", who, on)]


def adding(**data):
    return [get("new/", ADMIN, is_blank=True), post("new/", ADMIN, **data)]


def keys_and_grants(on, role):
    return [
        button("grant", ADMIN, on, role=role, tools="mail.*"),
        button("withdraw", ADMIN, on, id=f"{{{on}_grant}}"),
        button("issue_key", ADMIN, on),
        button("revoke_key", ADMIN, on, id=f"{{{on}_key}}"),
    ]


CALL = {"tool": "{tool_name}", "arguments": {"charge": "ch_1", "amount": 1}}
FINDING = {"remedy": "mark_succeeded", "evidence": "Seen in the ledger"}
DECISION = {"digest": "{digest}", "comment": "Because"}
REVOCATION = {"digest": "{granted_digest}", "comment": "Because"}

API = [
    *under(
        "api/v1/operations",
        get("", ALL),
        get("", ALL, query="?tool={tool_name}&run_id=run-1"),
        post("", AGENT, **CALL),
        post("/batch", AGENT, operations=[{"idempotency_key": "k-2", **CALL}]),
        get("/<str:id>", ALL, "done"),
        get("/<str:id>/events", ALL, "done"),
        post("/<str:id>/cancel", AGENT | OPERATOR, "held"),
        post("/<str:id>/compensate", AGENT | OPERATOR, "done"),
    ),
    get("api/v1/tools", ALL),
    # Only a runner's key opens these.
    *under("api/v1/runner/", *(post(name, set()) for name in ("publish", "collect", "answer"))),
    *under(
        "api/v1/accounts",
        get("", ADMIN),
        get("/<str:name>", ADMIN, "account_name"),
        Route("PUT", "/<str:name>", ADMIN, "account_name", {"values": {"TOKEN": "new"}}, adds=True),
        Route("DELETE", "/<str:name>", ADMIN, "account_name"),
    ),
    *under(
        "api/v1/approvals",
        get("", PEOPLE),
        get("", PEOPLE, query="?status=all&operation_id={held}"),
        get("/<str:id>", PEOPLE, "approval"),
        post("/<str:id>/approve", APPROVER, "approval", **DECISION),
        post("/<str:id>/amend", APPROVER, "approval", **DECISION, arguments={"amount": 500}),
        post("/<str:id>/reject", APPROVER, "approval", **DECISION),
        post("/<str:id>/revoke", APPROVER, "granted", **REVOCATION),
    ),
    *under(
        "api/v1/workflows",
        get("", ALL),
        post("", AGENT, steps=[CALL]),
        get("/<str:id>", ALL, "workflow"),
        post("/<str:id>/compensate", AGENT | OPERATOR, "workflow"),
    ),
    *under(
        "api/v1/cases",
        get("", PEOPLE),
        get("", PEOPLE, query="?status=all&tool={tool_name}"),
        get("/groups", PEOPLE),
        replace(post("/claim-next", OPERATOR), is_quiet=True),
        post("/check", OPERATOR, cases=["{free}"]),
        post("/propose", OPERATOR, cases=[{"id": "{free}", "version": "{version}"}], **FINDING),
        post("/confirm", OPERATOR, cases=[{"id": "{proposed}", "version": "{next_version}"}]),
        post(
            "/decline",
            OPERATOR,
            cases=[{"id": "{proposed}", "version": "{next_version}"}],
            reason="No",
        ),
        get("/<str:id>", PEOPLE, "free"),
        post("/<str:id>/claim", OPERATOR, "free"),
        post("/<str:id>/release", OPERATOR, "claimed"),
        post("/<str:id>/take-over", OPERATOR, "proposed", reason="Shift change"),
        post("/<str:id>/propose", OPERATOR, "claimed", version="{version}", **FINDING),
        post("/<str:id>/confirm", OPERATOR, "proposed", version="{next_version}"),
        post("/<str:id>/decline", OPERATOR, "proposed", version="{next_version}", reason="No"),
        post("/<str:id>/notes", OPERATOR, "free", text="A note"),
        post("/<str:id>/check", OPERATOR, "free"),
        post("/<str:id>/assign", OPERATOR, "free", owner="operator"),
        post("/<str:id>/customer-told", OPERATOR, "free"),
    ),
]

_GROUP = "?tool={tool_name}&cause=lookup_unavailable"
_BULK = [
    {"action": "check", "case": "{free}:{version}"},
    {"action": "propose", "case": "{free}:{version}", **FINDING},
    {"action": "confirm", "case": "{proposed}:{next_version}"},
    {"action": "decline", "case": "{proposed}:{next_version}", "reason": "No"},
]

CONSOLE = [
    get("admin/", PEOPLE),
    get("admin/assessment/", OPERATOR | AUDITOR | ADMIN),
    get("admin/assessment/markdown/", OPERATOR | AUDITOR | ADMIN),
    *under(
        "admin/statements/",
        get("", PEOPLE),
        get("<int:tool_id>/", PEOPLE, "tool"),
        get("<int:tool_id>/csv/", PEOPLE, "tool"),
        post("<int:tool_id>/", OPERATOR, "tool", id="{difference}", explanation="By hand"),
    ),
    *under(
        "admin/operations/operation/",
        *pages(PEOPLE, "done", "?q=run-1", "?state=succeeded&tool={tool_name}"),
        *(
            get("", PEOPLE, query=f"?q={{{identifier}}}")
            for identifier in ("done", "free", "approval", "digest", "workflow", "provider_key")
        ),
        get("pulse/", PEOPLE, query="?id={done}", is_blank=True),
        button("cancel", OPERATOR, "held"),
        button("compensate", OPERATOR, "done"),
        button("reveal", OPERATOR, "done"),
    ),
    *under(
        "admin/recovery/case/",
        *pages(PEOPLE, "free", "?tool={tool_name}", "?show=to_confirm"),
        replace(post("claim_next/", OPERATOR), is_quiet=True),
        get("group/", PEOPLE, query=_GROUP),
        *(replace(post("group/", OPERATOR, **data), query=_GROUP) for data in _BULK),
        button("claim", OPERATOR, "free"),
        button("release", OPERATOR, "claimed"),
        button("take_over", OPERATOR, "proposed", reason="Shift change"),
        button("propose", OPERATOR, "claimed", version="{version}", **FINDING),
        button("confirm", OPERATOR, "proposed", version="{next_version}"),
        button("decline", OPERATOR, "proposed", version="{next_version}", reason="No"),
        button("note", OPERATOR, "free", text="A note"),
        button("check_again", OPERATOR, "free"),
        button("assign", OPERATOR, "free", owner="operator"),
        button("customer_told", OPERATOR, "free"),
    ),
    *under(
        "admin/recovery/workflow/",
        *pages(PEOPLE, "workflow", "?state=succeeded"),
        button("compensate", OPERATOR, "workflow", steps="step1"),
    ),
    *under(
        "admin/contracts/tool/",
        *pages(PEOPLE, "tool"),
        button("pause", OPERATOR | ADMIN, "tool"),
        button("resume", OPERATOR | ADMIN, "paused_tool"),
        button("observe", ADMIN, "tool", length="1h"),
        button("enforce", OPERATOR | ADMIN, "paused_tool"),
        post("switch/", OPERATOR | ADMIN),
    ),
    *under(
        "admin/approvals/approval/",
        *pages(PEOPLE, "approval", "?q=Refund", "?show=history"),
        get("progress/", PEOPLE, query="?id={approval}", is_blank=True),
        post("several/", APPROVER, ticked="{approval}:{digest}", choice="approve"),
        button("approve", APPROVER, "approval", **DECISION),
        button("amend", APPROVER, "approval", **DECISION, **{f"argument-{b'amount'.hex()}": "500"}),
        button("reject", APPROVER, "approval", **DECISION),
        button("revoke", APPROVER, "granted", **REVOCATION),
    ),
    *under(
        "admin/approvals/budget/",
        get("", OPERATOR | AUDITOR | ADMIN),
        *adding(name="new", count="1", per="1h", tools="*", then="stop"),
        button("remove", ADMIN, "budget"),
    ),
    *under(
        "admin/audit/event/",
        *pages(AUDITOR | ADMIN, "event", "?q={done}", "?q=submitted&subject=both"),
        get("csv/", AUDITOR | ADMIN),
        get("jsonl/", AUDITOR | ADMIN),
        get("checkpoints/", AUDITOR | ADMIN, is_blank=True),
    ),
    *under(
        "admin/tenants/agent/",
        *pages(ADMIN, "agent", "?q=agent", "?is_active__exact=1"),
        *adding(name="new", tools="*"),
        *keys_and_grants("agent", "agent"),
        button("rotate_key", ADMIN, "agent", grace="1h"),
        button("pin", ADMIN, "agent", acts_for="someone"),
        button("set_accounts", ADMIN, "agent", accounts="eu-*"),
        button("revoke", ADMIN, "agent"),
    ),
    *under(
        "admin/tenants/account/",
        *pages(ADMIN, "account", "?q=shop"),
        *adding(name="new", value_name="TOKEN", value="a-token"),
        button("set_values", ADMIN, "account", new_name="THIRD", new_value="a-token"),
        button("unset", ADMIN, "account", name="SECOND"),
        button("remove", ADMIN, "account"),
    ),
    *under(
        "admin/tenants/person/",
        *pages(ADMIN, "person", "?q=colleague", "?is_active__exact=1"),
        *adding(name="new", roles="auditor", tools="*"),
        *keys_and_grants("person", "auditor"),
        button("set_email", ADMIN, "person", email="someone@example.com"),
        button("new_password", ADMIN, "person"),
        button("unlock", ADMIN, "person"),
        button("remove_second_factor", ADMIN, "person"),
        button("deactivate", ADMIN, "person"),
        button("reactivate", ADMIN, "leaver"),
    ),
    *under(
        "admin/tenants/approvergroup/",
        *pages(ADMIN, "group"),
        *adding(name="new"),
        button("join", ADMIN, "group", id="{newcomer}"),
        button("leave", ADMIN, "group", id="{person}"),
    ),
    *under(
        "admin/callbacks/endpoint/",
        *pages(ADMIN, "endpoint"),
        *adding(url="{provider}/new", tools="*"),
        button("remove", ADMIN, "endpoint"),
    ),
]

# Routes that no role opens or closes, and what they answer to someone who is not signed in.
WITHOUT_ROLES = {
    "": ("/", 302),
    "healthz": ("/healthz", 200),
    "readyz": ("/readyz", 503),
    "metrics": ("/metrics", 401),
    "api/schema": ("/api/schema", 200),
    "api/docs": ("/api/docs", 200),
    "^(?:api|webhooks)(?:/|$)": ("/api/v2", 404),
    "webhooks/<str:tenant>/<str:tool>": ("/webhooks/default/any", 405),
    "admin/login/": ("/admin/login/", 200),
    "^admin/(?P<provider_id>sso)/start/$": ("/admin/sso/start/", 405),
    "admin/logout/": ("/admin/logout/", 405),
    "^admin/(?P<provider_id>sso)/callback/$": ("/admin/sso/callback/", 404),
    **{
        path: (f"/{path}", 302)
        for path in (
            "admin/jsi18n/",
            *(f"admin/account/{page}/" for page in ("deactivated", "confirm", "password")),
            "admin/account/second-factor/",
            *(
                f"admin/account/second-factor/{page}/"
                for page in (
                    *("authenticate", "reauthenticate", "totp/activate", "totp/deactivate"),
                    *("recovery-codes", "recovery-codes/generate", "recovery-codes/download"),
                )
            ),
        )
    },
}
