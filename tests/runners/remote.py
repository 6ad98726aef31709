"""A runner's process in the `world`, a step at a time: the client's code, and the real routes."""

import asyncio
import threading
from contextlib import ExitStack
from contextvars import Context
from itertools import count
from uuid import uuid4

from rest_framework.test import APIClient

from foundation import exact_json
from oncely_client import NothingDone, Runner, current, digits
from oncely_client.runner.context import Stopwatch
from oncely_client.runner.hints import plain
from oncely_client.runner.tasks import Task
from operations import waking
from operations.runners import collecting, keys
from operations.runners.calls import Collector


class Books:
    """The user's own system, whose ledger judges the effects."""

    def __init__(self):
        self.credits = []

    def of(self, op):
        return [each for each in self.credits if each["reference"] == op.tag]

    def runner(self, *, lookup=True, **keys) -> Runner:
        runner = Runner()

        @runner.tool("billing.credit", **{"timeout": "10s", **keys})
        def credit(account: str, amount: int) -> dict:
            """Credit an account."""
            if account == "nobody":
                raise NothingDone("No such account.")
            entry = {"id": f"cr_{len(self.credits)}", "amount": amount, "reference": current().tag}
            self.credits.append(entry)
            if account == "crash":
                raise ConnectionError("postgres://billing:hunter2@db went away")
            return entry

        if lookup:

            @credit.lookup(settle="5s")
            def find(account, amount):
                return [each for each in self.credits if each["reference"] == current().tag]

        return runner


class Remote:
    """While it `is_heard`, it reports as time passes, and answers each read as it is left."""

    def __init__(self, key, runner):
        self.runner, self.id, self.held, self.is_heard = runner, str(uuid4()), [], True
        self._api, self._numbers = APIClient(), count()
        self._api.credentials(HTTP_AUTHORIZATION=f"Bearer {key}")

    def post(self, route, body):
        text = digits.dumps(body, default=plain)
        return self._api.post(f"/api/v1/runner/{route}", text, content_type="application/json")

    def publish(self):
        return self.post("publish", {"contracts": [t.contract for t in self.runner.tools.values()]})

    def collect(self, calls=8, reads=0, **report) -> list[Task]:
        holding = [task.ticket for task in self.held]
        asked = {
            "process": self.id,
            "tools": {name: tool.offers for name, tool in self.runner.tools.items()},
            "calls": calls,
            "reads": reads,
            "report": {"number": next(self._numbers), "holding": holding, **report},
        }
        response = self.post("collect", asked)
        assert response.status_code == 200, response.content
        tasks = [Task(each, Stopwatch()) for each in exact_json.loads(response.content)["tasks"]]
        self.held += [task for task in tasks if task.is_a_call]
        return tasks

    def run(self, task) -> dict:
        return Context().run(task.run, self.runner.tools[task.tool], _event_loop)

    def answer(self, reply):
        response = self.post("answer", reply)
        assert response.status_code == 200, response.content
        self.held = [task for task in self.held if task.ticket != reply["ticket"]]

    def work(self) -> int:
        for task in (tasks := self.collect()):
            self.answer(self.run(task))
        return len(tasks)

    def answer_reads(self):
        for task in self.collect(calls=0, reads=8):
            self.answer(self.run(task))


class Fleet(ExitStack):
    def __init__(self, world, monkeypatch):
        super().__init__()
        self.world, self.remotes, self._reading = world, [], threading.Lock()
        self.key = keys.add(world.tenant, "billing", "billing.*")
        monkeypatch.setattr(collecting, "collector", Collector())
        self.enter_context(waking.listening(self._answer_reads))

    def start(self, runner, key=None) -> Remote:
        remote = Remote(key or self.key, runner)
        response = remote.publish()
        assert response.status_code == 200, response.content
        remote.collect(calls=0)
        self.remotes.append(remote)
        return remote

    @property
    def heard(self):
        return [remote for remote in self.remotes if remote.is_heard]

    def wait(self, seconds, *, calls=True):
        """Time passes, and workers and runners do what falls due."""
        for _ in range(0, seconds, 5):
            self.world.advance("5s")
            for remote in self.heard:
                remote.work() if calls else remote.collect(calls=0)
            self.world.work()

    def _answer_reads(self):
        is_for_a_read = threading.current_thread().name.startswith("runner-reads")
        if is_for_a_read and self._reading.acquire(blocking=False):
            try:
                for remote in self.heard[-1:]:
                    remote.answer_reads()
            finally:
                self._reading.release()


_loops = []


def _event_loop():
    if not _loops:
        _loops.append(asyncio.new_event_loop())
        threading.Thread(target=_loops[0].run_forever, daemon=True).start()
    return _loops[0]
