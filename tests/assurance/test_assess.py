"""`oncely assess` says what the configuration and the stored drills support, and no more."""

import re

import pytest
from django.test import Client

from assurance.assess.html import as_html
from assurance.assess.report import assess
from contracts.format.contract import Claim
from operations import standing
from operations.writer import changing
from tenants import services
from tests.assurance.drilling import oncely, store_drill

NO_READS = {"lookup": None, "status": None, "webhook": None}
HOSTILE = "a|b `c` *[confirmed]* <script>x</script> [l](http://x) \n## 15. _d_ \\ \u202e"


def titles(world, severity=None):
    found = [item.finding for item in assess(world.tenant).items]
    return [each.title for each in found if severity in (None, each.severity)]


def section(world, number):
    sections = assess(world.tenant).sections
    return next(body for title, body in sections.items() if title.startswith(f"{number}. "))


def claims_confirmed(world):
    """Outside the legend."""
    return assess(world.tenant).markdown().count("*[confirmed]*") - 1


def test_it_opens_with_what_to_do_and_has_every_section(world):
    world.tool("payments.refund_unverifiable", owner=None)

    run = oncely("assess")

    headings = re.findall(r"^## (.+)", run.output, re.MULTILINE)
    assert run.exit_code == 0
    assert headings[:3] == ["Blockers", "Missing inputs", "Smallest safe next step"]
    assert (len(headings), headings[-1]) == (17, "14. Decisions, risks and follow-up questions")
    assert "Run `oncely pause payments.refund_unverifiable`" in run.output
    assert "An `owner`, to answer for findings: Not provided" in run.output
    parts = ("### ", "**Owner:**", "**Verify:**", "**Done when:**")
    assert {run.output.count(part) for part in parts} == {len(titles(world))}
    assert oncely("assess", "--strict").exit_code == 1


def test_a_tenant_with_no_tools_gets_a_first_step_and_sees_nobody_elses(world):
    world.tool("payments.refund_unverifiable")
    services.add_tenant("other")

    run = oncely("assess", "--strict", "--tenant", "other")

    assert run.exit_code == 0
    assert "oncely tools apply" in run.output
    assert "payments" not in run.output


def test_a_drill_that_was_not_run_is_never_shown_as_passed(world):
    name = world.tool()

    assert "| `payments.refund` | 1 | 21 | Not run |" in section(world, 11)
    assert "passed" not in section(world, 11).lower()
    assert claims_confirmed(world) == 0
    assert f"Run `oncely drill {name}`" in assess(world.tenant).markdown()


def test_a_changed_contract_loses_its_drill(world):
    world.tool("payments.charge")
    store_drill(world, world.tool())
    assert "21 passed" in section(world, 11)
    assert "3s *[confirmed]*" in section(world, 9)

    world.tool(lookup={"settle": "9s"})

    assert "| 2 | 21 | Not run; the last was of version 1 |" in section(world, 11)
    assert "9s *[declared]*" in section(world, 9)
    assert claims_confirmed(world) == 0
    assert "The contract has changed since its last drill" in titles(world)


def test_a_changed_compensating_contract_loses_that_check(world):
    world.tool("payments.charge")
    store_drill(world, world.tool())
    assert "`payments.charge` *[confirmed]*" in section(world, 10)

    world.tool("payments.charge", call={"path": "/v2/charges"})

    assert "`payments.charge` *[declared]*" in section(world, 10)
    assert "1 not run, 20 passed" in section(world, 11)


@pytest.mark.parametrize(
    ("verdicts", "mark"),
    [
        ({}, "confirmed"),
        ({"lost_answer": "not_run"}, "confirmed"),
        ({"key": "inconclusive"}, "declared"),
        ({"crash_after": "not_run"}, "declared"),
        ({"lost_answer": "inconclusive"}, "declared"),
        ({"settle": "failed"}, "refuted"),
        ({"error_after": "failed"}, "refuted"),
    ],
)
def test_a_guarantee_is_confirmed_only_with_all_that_it_stands_on(world, verdicts, mark):
    store_drill(world, world.tool(), **verdicts)

    assert f"At most one effect *[{mark}]*" in section(world, 2)
    assert "keeps the key for 1d; then the lookup decides *[declared]*" in section(world, 2)
    assert bool(titles(world, "blocker")) == (mark == "refuted")


def test_one_cause_is_one_blocker_and_a_later_pass_does_not_bury_it(world):
    name = world.tool()
    store_drill(world, name, key="failed", key_race="failed", lost_answer="failed")
    assert titles(world, "blocker") == ["The provider does not honour the key"]

    store_drill(world, name)

    assert titles(world, "blocker") == []
    assert "An earlier drill of this same contract failed" in titles(world, "risk")


@pytest.mark.parametrize(
    ("base", "claim", "tier"),
    [
        ("payments.refund_verified", Claim.LOOKUP, "verified, lookup withdrawn"),
        ("payments.refund", Claim.KEY, "keyed, lookup confirmed, key withdrawn"),
    ],
)
def test_a_withdrawal_outranks_a_drill_and_outlasts_a_new_description(world, base, claim, tier):
    name = world.tool(base)
    with changing("test") as change:
        standing.withdraw(change, assess(world.tenant).facts.tools[0].version, claim, "Seen live.")
    store_drill(world, world.tool(name, description="Reworded."))

    assert f"| {tier} | At most one effect *[refuted]*" in section(world, 2)
    assert titles(world, "blocker") == [f"The {claim} has been withdrawn"]


@pytest.mark.parametrize(
    ("verdicts", "status"),
    [({}, "confirmed"), ({"paging": "failed"}, "declared"), ({"lookup": "not_run"}, "declared")],
)
def test_a_drill_confirms_a_lookup_that_it_saw_work(world, verdicts, status):
    name = world.tool("payments.refund_verified", confirmed=False)
    assert "| verified, lookup declared |" in section(world, 2)

    store_drill(world, name, **verdicts)

    assert f"| verified, lookup {status} |" in section(world, 2)


GATEWAY = {"call": {"outcomes": [{"status": "5xx", "is": "retry"}]}}
PAN = {"arguments": {"properties": {"card_number": {"type": "string"}}}}
LIVE = {"base_url": "${PAYMENTS_URL}", "headers": {"Authorization": "Bearer ${PAYMENTS_KEY}"}}
# A fault, the finding's severity and words from its title, and the nearest contract without it.
FAULTS = [
    ({"idempotency": None, **NO_READS}, "blocker", "neither prevented", NO_READS),
    ({"idempotency": None, "effect": "write", **NO_READS}, "risk", "neither prevented", {}),
    (
        {"idempotency": {"window": "2h"}, **NO_READS},
        "blocker",
        "key expires",
        {"idempotency": {"window": "2h"}},
    ),
    ({"reconcile": {"deadline": "1d"}, **NO_READS}, "blocker", "key expires", NO_READS),
    ({"idempotency": None, **GATEWAY}, "blocker", "gateway", {"idempotency": None}),
    (GATEWAY, "risk", "gateway", {"call": {"outcomes": [{"status": 503, "is": "retry"}]}}),
    ({"idempotency": None, "lookup": {"proves_absence": False}}, "risk", "absence cannot", {}),
    ({"lookup": {"match": "item.amount == args.amount"}}, "risk", "whose effect", {}),
    ({"lookup": {"settle": 0}}, "risk", "no lag", {}),
    ({"lookup": {"max_age": "1h"}}, "risk", "forgets", {"lookup": {"max_age": "1d"}}),
    (NO_READS, "risk", "pending call", {}),
    ({"compensation": {"tool": "nothing"}}, "risk", "compensation cannot", {}),
    ({"compensation": {"arguments": {"amount": None}}}, "risk", "compensation cannot", {}),
    ({}, "risk", "new key", {"duplicates": {"same": ["charge"]}}),
    ({"approval": {"when": False}}, "risk", "Neither an approver", {"approval": None}),
    (PAN, "risk", "looks sensitive", {**PAN, "sensitive": ["card_number"]}),
    ({"http": {"base_url": "http://pay.example"}}, "risk", "without TLS", {}),
    ({"sandbox": {"http": LIVE}}, "risk", "live connection", {}),
]


def test_each_fault_in_a_contract_is_found_and_its_absence_is_not(world):
    world.tool("payments.charge")

    def found(changes, words):
        name = world.tool(**changes)
        return [
            item.finding.severity
            for item in assess(world.tenant).items
            if words in item.finding.title and name in [tool.contract.name for tool in item.tools]
        ]

    for faulty, severity, words, sound in FAULTS:
        assert (words, found(faulty, words), found(sound, words)) == (words, [severity], [])


def test_findings_follow_people_budgets_and_channels(world):
    world.tool(approval={"approvers": 2, "groups": ["finance"]})
    wanting = {
        "Calls wait for an approval that nobody can give",
        "No case can be closed",
        "Many small calls get round the approval threshold",
        "Nobody is told when approvals and cases wait",
    }
    people = [world.add_person(f"person-{n}", "approver", "operator") for n in (1, 2)]
    assert wanting - set(titles(world)) == {"No case can be closed"}

    for person in people:
        services.add_member(person, "finance")
    assert oncely("budget", "set", "daily", "--per", "24h", "--count", "9").exit_code == 0
    assert oncely("notify", "add", "team", f"json://127.0.0.1:{world.sandbox.port}").exit_code == 0
    assert not wanting & set(titles(world))

    services.deactivate(people[0])
    assert len(wanting & set(titles(world))) == 2


def test_defaults_and_unset_variables_are_not_passed_off_as_declared(world, monkeypatch):
    monkeypatch.delenv("PAYMENTS_URL")
    world.tool(retry={"attempts": 3})

    assert "| 5s *[declared]* | 3 *[declared]* | 1s *[assumed]* |" in section(world, 7)
    assert "`PAYMENTS_URL`: Not provided" in assess(world.tenant).sections["Missing inputs"]
    assert "Not provided *[unknown]*" in section(world, 1)


def test_a_contracts_words_stay_words_and_credentials_stay_out(world, monkeypatch):
    monkeypatch.setenv("PAYMENTS_URL", "https://user:url-secret@pay.example")
    condition = "args.note == '`|<i>`'"
    world.tool(owner=HOSTILE, compensation={"residual": HOSTILE}, approval={"when": condition})

    markdown = assess(world.tenant).markdown()
    html = as_html(markdown)

    shown = (
        "a|b `c` *[confirmed]* &lt;script&gt;x&lt;/script&gt; [l](http://x) ## 15. _d_ \\ [U+202E]"
    )
    assert f"<td>{shown}</td>" in html
    assert "<code>args.note == '`|&lt;i&gt;`'</code>" in html
    assert html.count("o-good") == 1
    assert "url-secret" not in markdown
    assert "sandbox-api-key" not in markdown


@pytest.mark.parametrize(
    ("role", "tools", "status"),
    [("auditor", "*", 200), ("operator", "payments.*", 403), ("approver", "*", 403)],
)
def test_the_page_is_for_those_who_see_every_tool(world, role, tools, status):
    world.tool("payments.refund_unverifiable")
    browser = Client()
    person = world.add_person("person-1", role, tools=tools)
    browser.force_login(person, "django.contrib.auth.backends.ModelBackend")

    for path in ("/admin/assessment/", "/admin/assessment/markdown/"):
        response = browser.get(path)
        assert response.status_code == status
        assert (b"neither prevented nor reconciled" in response.content) == (status == 200)
