"""A retired tool takes no new call, and keeps every promise that it has made."""

import pytest

from api.mcp import catalogue
from assurance import diagnosis
from assurance.assess.report import assess
from cli.commands.tools import tools
from contracts import versions
from contracts.models import Tool
from foundation.errors import Refusal
from operations import batches, conversations
from operations.models import Operation
from operations.requests import Submission
from recovery.workflows import starting
from recovery.workflows.requests import WorkflowRequest
from tests.approvals.desk import approve, refund
from tests.console.people import console
from tests.failover.losing import lost
from tests.recovery.desk import CHARGE, Desk
from tests.rollout.commands import run, trail
from tests.support import caches
from tests.support.tools import KEYED, REFUND, VERIFIED, sandbox_contract

BY_ANOTHER = {"charge": "ch_2", "amount": 1}


def post(world, key, tool=KEYED, arguments=REFUND):
    body = {"tool": tool, "arguments": arguments}
    return world.api().post(
        "/api/v1/operations", body, format="json", headers={"Idempotency-Key": key}
    )


def workflow(world, key, *names):
    steps = [{"tool": name, "arguments": REFUND} for name in names]
    return starting.submit(world.agent, key, WorkflowRequest(steps=steps))


def retired() -> set[str]:
    return set(Tool.objects.exclude(retired_at=None).values_list("name", flat=True))


def test_no_new_call_is_taken_and_keys_still_replay(world):
    world.tool(), world.tool(VERIFIED)
    first = post(world, "old").json()["id"]
    assert run(tools, "retire", KEYED) == f"{KEYED}: retired\n"
    assert run(tools, "retire", KEYED) == f"{KEYED}: already retired\n"

    for arguments in (REFUND, {}):
        refused = post(world, "new", arguments=arguments)
        assert (refused.status_code, refused.json()["code"]) == (400, "tool_retired")
    request = Submission(tool=KEYED, arguments=REFUND)
    new, old = batches.submit_all(
        [batches.Asked(world.agent, key, request, "") for key in ("new", "old")]
    )
    assert (new.code.name, old.replayed) == ("tool_retired", True)
    for steps in ([KEYED, VERIFIED], [VERIFIED, KEYED]):
        with pytest.raises(Refusal, match="is retired") as raised:
            workflow(world, "new", *steps)
        assert raised.value.extra["step"] == steps.index(KEYED) + 1
    assert post(world, "old").json()["id"] == first
    assert post(world, "old", arguments=REFUND | {"amount": 1}).status_code == 422
    assert Operation.objects.count() == 1
    assert trail(world, "tool_") == [("tool_retired", {"tool": KEYED})]


def test_a_models_key_replays_and_its_new_call_is_refused(world):
    world.tool()
    request = Submission(tool=KEYED, arguments=REFUND)
    first = conversations.submit(world.agent, "old", request).operation
    run(tools, "retire", KEYED)
    assert conversations.submit(world.agent, "old", request).operation.pk == first.pk
    for key in ("new", None):
        with pytest.raises(Refusal, match="is retired"):
            conversations.submit(world.agent, key, Submission(tool=KEYED, arguments=BY_ANOTHER))


def test_it_leaves_the_lists_and_applying_brings_it_back(world):
    def listed():
        texts = (
            run(tools, "list"),
            world.api().get("/api/v1/tools").text,
            world.api(auditor).get("/api/v1/tools").text,
            str(catalogue.tools_for(world.agent)),
            post(world, "k", tool="refunds.ol").text,
            assess(world.tenant).markdown(),
            str(list(diagnosis.of_a_migrated_database())),
        )
        return {"refunds.old" in text for text in texts}

    auditor = world.add_person("ann", "auditor")
    old = {"name": "refunds.old", "http": {"base_url": "${NO_LONGER_SET}"}}
    world.tool(**old)
    run(tools, "retire", "refunds.old")
    assert listed() == {False}
    assert "refunds.old" in run(tools, "list", "--retired")
    assert "Retired" in console(auditor).get("/admin/contracts/tool/").text
    world.tool(**old)
    assert listed() == {True}
    assert post(world, "k", tool="refunds.old").status_code < 300


def test_open_work_finishes_and_effects_can_be_offset(world):
    desk = Desk(world)
    done, doubted, held = desk.done(), desk.refund(KEYED, "drop_before"), refund(world)
    world.finish(world.claim())
    started, _ = workflow(world, "flow", VERIFIED, KEYED)
    run(tools, "retire", KEYED, VERIFIED, CHARGE)

    approve(world, world.add_person("ann", "approver"), held)
    assert desk.compensate(done).status_code < 300
    world.settle()
    steps = [step.operation for step in started.steps.all()]
    assert [len(world.effects(op)) for op in (doubted, held, *steps)] == [1, 1, 1, 1]
    assert (desk.state(done), len(desk.offsets_in_ledger(done))) == ("compensated", 1)
    assert workflow(world, "flow", VERIFIED, KEYED).replayed


def test_the_key_of_a_call_that_the_database_lost_is_no_new_call(world):
    world.tool()
    with lost():
        first = world.submit(KEYED, REFUND, key="k")
        world.finish(world.claim())
    world.work()
    run(tools, "retire", KEYED)
    assert world.submit(KEYED, REFUND, key="k").pk == first.pk


def test_an_unknown_name_retires_nothing(world):
    world.tool()
    with pytest.raises(Refusal, match="did you mean"):
        run(tools, "retire", KEYED, "payments.refnd")
    assert not retired()


def publish(world, name, origin):
    contract = caches.parse(sandbox_contract(KEYED, name=name))
    versions.apply(world.tenant, [contract], "test", origin=origin)


def test_prune_retires_only_what_came_from_files(world, tmp_path):
    folder = tmp_path / "contracts"
    folder.mkdir()
    for name in ("stays", "goes"):
        (folder / f"{name}.yaml").write_text(sandbox_contract(KEYED, name=name))
    run(tools, "apply", folder)
    publish(world, "of.a.runner", Tool.Origin.RUNNER)
    publish(world, "of.a.server", Tool.Origin.MCP)
    world.tool(name="of.a.runner", owner="changed by an administrator's file")
    (folder / "goes.yaml").rename(tmp_path / "goes.yaml")

    assert "goes: has no file here; kept" in run(tools, "plan", folder)
    assert "goes: would be retired" in run(tools, "plan", folder, "--prune", "--strict")
    run(tools, "apply", folder)
    assert "not one file" in run(tools, "apply", folder / "stays.yaml", "--prune", status=2)
    assert not retired()
    assert run(tools, "apply", folder, "--prune").splitlines()[1:] == [
        "goes: retired",
        "of.a.runner: kept, since it came from a runner",
        "of.a.server: kept, since it came from `oncely mcp add`",
    ]
    assert retired() == {"goes"}
    assert "would come back" in run(tools, "plan", tmp_path / "goes.yaml")
    assert "back from retirement" in run(tools, "apply", tmp_path / "goes.yaml")
    assert not retired()


def test_a_runner_that_starts_again_does_not_bring_its_tool_back(world):
    publish(world, "of.a.runner", Tool.Origin.RUNNER)
    run(tools, "retire", "of.a.runner")
    publish(world, "of.a.runner", Tool.Origin.RUNNER)
    assert retired() == {"of.a.runner"}
