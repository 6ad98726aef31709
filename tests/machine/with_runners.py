"""The machine, with runners in place of workers for three of its tools."""

import json
from contextvars import Context
from dataclasses import dataclass
from itertools import count, cycle
from types import SimpleNamespace
from uuid import uuid4

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from oncely_client.runner.context import Stopwatch
from oncely_client.runner.tasks import Task
from operations import waking
from operations.models import Runner
from operations.runners import collecting
from operations.runners.calls import Collector
from operations.runners.messages import Collection, Reply
from sandbox.messages import Request
from sandbox.provider import API_KEY
from tests.machine import tools
from tests.machine.choices import FAIR, FORECASTS, WAITS, WHICH, Opening, crashes
from tests.machine.machine import Oncely
from tests.runners.refunds import refund_runner

FUNCTIONS = {
    "verified": tools.LOOKUP["lookup"],
    "key_only": tools.KEY["idempotency"],
    "unverifiable": {},
}
# What becomes of the calls that a runner collects.
LOST, LATE, SLOW, UNANSWERED = "lost on the way", "held up", "slow to act", "not answered yet"
FATES = st.sampled_from([None, None, LOST, LATE, SLOW, SLOW, UNANSWERED])


def declared(ask=None):
    clocks = {key: value for key, value in tools.CLOCKS.items() if key != "call"}
    return refund_runner(ask, FUNCTIONS, timeout=f"{tools.TIMEOUT}s", **clocks)


def contracts() -> list[str]:
    """As an administrator applies them, who may name an offset that is no function."""
    offset = {"amount": "{{ args.amount }}", "reverses": "{{ result.id }}"}
    more = {"compensation": {"tool": "payments.charge", "arguments": offset}}
    return [json.dumps(tool.contract | more) for tool in declared().tools.values()]


@dataclass(eq=False)
class Held:
    task: Task
    has_begun: bool = False
    reply: dict | None = None


class Remote:
    def __init__(self):
        self.id, self.numbers, self.held = uuid4(), count(), []


class WithRunners(Oncely):
    """A live runner is heard whenever any is, so a jump in time is an outage of Oncely's."""

    opening = Opening((*FUNCTIONS, "verified"))
    first_fate = None

    def __init__(self, *given):
        super().__init__(*given)
        around, patch = self.around, self.patch
        self.runner, self.functions = Runner.objects.get(), declared(self._ask)
        self.remotes = [Remote(), Remote()]
        self.people = _Careful(self.people, self._let_slow_functions_end)

        def sleep(seconds):
            around.seconds += seconds

        now = lambda: around.seconds  # noqa: E731
        time = SimpleNamespace(monotonic=now, time=now, sleep=sleep)
        for module in ("oncely_client.runner.context", "operations.runners.reads"):
            patch.setattr(f"{module}.time", time)
        # An example is one transaction, which no other thread could see.
        patch.setattr("operations.runners.reads._with_the_database", lambda do, *given: do(*given))
        patch.setattr(collecting, "collector", Collector())
        self._undo.enter_context(waking.listening(self._answer_reads))

    def after_the_first_calls(self, weather):
        self.runner_collects(0, 0, weather, self.first_fate, None)

    @rule(which=WHICH, wait=WAITS, weather=FORECASTS, fate=FATES, crash=crashes(3))
    def runner_collects(self, which, wait, weather, fate, crash):
        self.around.seconds += wait
        remote = self.remotes[which % 2]
        with self._web(crash):
            tasks = self._collect(remote, calls=8)
            if fate != LOST:
                remote.held += (held := [Held(task, has_begun=fate == SLOW) for task in tasks])
                if fate not in (LATE, SLOW):
                    self._run(held, weather)
                if fate is None:
                    self._answer(remote)

    @precondition(lambda self: any(remote.held for remote in self.remotes))
    @rule(which=WHICH, weather=FORECASTS, crash=crashes(2))
    def runner_goes_on(self, which, weather, crash):
        remote = self.remotes[which % 2]
        self._run(remote.held, weather)
        with self._web(crash):
            self._answer(remote)

    @rule(which=WHICH)
    def runner_is_killed_and_started_again(self, which):
        self.remotes[which % 2] = Remote()

    def before_a_turn(self):
        rounds = 4 if any(op.knowledge.get("running") for op in self.operations) else 1
        for number in range(rounds):
            self.around.seconds += number and tools.LEASE_MARGIN * 0.4
            for remote in self.remotes:
                self._collect(remote)

    def others_finish(self):
        for which in range(2):
            self.runner_goes_on(which, FAIR, None)
            self.runner_collects(which, 0, FAIR, None, None)

    def _collect(self, remote, **room) -> list[Task]:
        holding = [held.task.ticket for held in remote.held]
        asked = Collection(
            process=remote.id,
            tools={name: tool.offers for name, tool in self.functions.tools.items()},
            report=None
            if "reads" in room
            else {"number": next(remote.numbers), "holding": holding},
            **room,
        )
        since_asking = Stopwatch()
        return [Task(vars(it), since_asking) for it in collecting.collect(self.runner, asked).tasks]

    def _run(self, held, weather):
        for each, its_weather in zip(held, cycle(weather)):
            if each.has_begun:
                each.task._since_asking = Stopwatch()
            if each.reply is None:
                with self.around.provider_having(its_weather):
                    each.reply = Context().run(
                        each.task.run, self.functions.tools[each.task.tool], None
                    )

    def _answer(self, remote):
        for held in [each for each in remote.held if each.reply]:
            collecting.answer(self.runner, Reply(**held.reply))
            remote.held.remove(held)

    def _answer_reads(self):
        for task in self._collect(self.remotes[0], reads=8):
            reply = Context().run(task.run, self.functions.tools[task.tool], None)
            collecting.answer(self.runner, Reply(**reply))

    def _let_slow_functions_end(self):
        for remote in self.remotes:
            self._run([held for held in remote.held if held.has_begun], FAIR)

    def _web(self, crash):
        if crash and crash.dies:
            self.patch.setattr(collecting, "collector", Collector())
        return self._request(crash)

    def _ask(self, method, path, fields, headers):
        headers = {"Authorization": f"Bearer {API_KEY}", **headers}
        body = json.dumps(fields).encode() if fields else b""
        request = Request.parse(method, path, {"Content-Type": "application/json", **headers}, body)
        reply = self.provider.handle(request)
        if reply.dropped or reply.delay > tools.TIMEOUT or reply.status == 409:
            self.around.seconds += tools.TIMEOUT
            raise TimeoutError
        assert "Age" not in reply.headers
        return reply.status, json.loads(reply.body)


class _Careful:
    """People who make sure that no function is about to act before they read the ledger."""

    def __init__(self, people, wait):
        self._people, self._wait = people, wait

    def __getattr__(self, name):
        return getattr(self._people, name)

    def propose(self, *given):
        self._wait()
        self._people.propose(*given)
