"""One run: start everything, apply load and havoc, let it settle, and collect the record."""

import shutil
import signal
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from math import inf
from subprocess import TimeoutExpired
from threading import Event

import psycopg

from sandbox.server import Sandbox
from sandbox.tokens import SharedProvider
from tests.accounts.chaos import Shops
from tests.chaos import books, plan, stored
from tests.chaos.crowd import Agents, Approver, Operators, in_requests, interrupted
from tests.chaos.front import Front
from tests.chaos.havoc import Havoc
from tests.chaos.verdict import Record
from tests.support.processes import Process
from tests.support.replication import Replicated
from tests.support.servers import Redis
from tests.support.stack import Stack

RUNNER = [sys.executable, "-m", "tests.chaos.runner"]
AGENT_THREADS = 8
# Agents wait while so many are unsettled. A failover puts them all in doubt.
BACKLOG = 1500
# Even a small load lasts so many seconds, so that it meets the first failover.
SHORTEST_LOAD = 8
# With no operation settling for this long, the rest count as lost.
STALLED_SECONDS = 120
# A doubt that no check can clear waits an hour for its case. At the end, the run waits this long.
QUIET_SECONDS = 45
# On a silent connection a command waits for an hour. An operator gives up sooner.
AT_THE_TERMINAL = {"check": False, "timeout": 30}


@dataclass
class Run:
    """What was collected, and not yet judged."""

    record: Record
    havoc: Counter = field(default_factory=Counter)
    # What raised in the run's own threads, such as an answer of 500. The run goes on, and fails.
    errors: list[str] = field(default_factory=list)
    calls: list = field(default_factory=list)
    ledgers: dict = field(default_factory=dict)
    tools_by_tag: dict[str, str] = field(default_factory=dict)
    statements: list[dict] = field(default_factory=list)
    losses_noticed: int = 0
    seconds: float = 0
    audit_intact: bool = False

    @property
    def books(self) -> books.Books:
        return books.judge(self.statements, self.ledgers, self.tools_by_tag, self.record.reported)


def run(home, *, count, seed, pause, minutes=inf, ignore_keys=False, say=lambda text: None) -> Run:
    """Leaves the logs and the database in `home`. After `minutes` no more operations begin."""
    intents = plan.plan(count, seed)
    provider = SharedProvider(lag=plan.LOOKUP_LAG, page_size=1, ignore_keys=ignore_keys)
    errors = []
    interrupted.clear()

    @contextmanager
    def noting():
        try:
            yield
        except Exception:
            if interrupted.is_set():
                raise
            errors.append(traceback.format_exc())
            say(errors[-1])

    def repeat(chore, seconds):
        while not finished.wait(seconds):
            with noting():
                chore()

    with ExitStack() as cleanup:
        enter = cleanup.enter_context
        database = enter(Replicated(Front))
        # The default is a minute, and the server seldom lives much longer.
        database.ask("ALTER SYSTEM SET autovacuum_naptime = '10s'")
        database.ask("SELECT pg_reload_conf()")
        env = enter(Sandbox(provider)).env | {
            "ONCELY_LEASE_MARGIN": f"{plan.LEASE_MARGIN}s",
            "ONCELY_DATABASE_TIMEOUT": f"{plan.DATABASE_TIMEOUT}s",
            "ONCELY_SWEEP_INTERVAL": "1s",
        }
        stack = enter(Stack(home, database_url=database.url, redis=enter(Redis(home)), env=env))
        workers, beats = [stack.worker, stack.add("worker")], [stack.beat, stack.add("beat")]
        stack.apply(*plan.CONTRACTS)
        agents = Agents(stack.agent, database)
        first = stack.add_person("person-1", "approver", "operator")
        approver = Approver(first, intents)
        operators = Operators(first, stack.add_person("person-2", "operator"), provider)
        shops = Shops(provider, stack.add_person("person-3", "admin"))
        key = stack.cli("runner", "add", "refunds").stdout.strip()
        database.add_replica()
        stack.start()
        shops.open()
        env = stack.env | {"ONCELY_URL": stack.url, "ONCELY_RUNNER_KEY": key}
        runners = [enter(Process(f"runner-{n}", RUNNER, home, env=env)) for n in range(2)]

        havoc = Havoc(stack, workers, beats, runners, database, agents, seed)
        provider.faults.at_random(plan.FAULT_RATE, seed=seed, seconds=plan.PROVIDER_DELAY)
        began = time.monotonic()
        load_over, finished = Event(), Event()
        chores = [
            (agents.compensate, 1),
            (approver.decide, 1),
            (operators.work, 2),
            (shops.rotate, 1),
            (lambda: _resume(stack, database), 1),
            (lambda: _reinstate(stack, database), plan.REINSTATE_EVERY),
        ]
        background = enter(ThreadPoolExecutor(len(chores) + 1))
        submitters = ThreadPoolExecutor(AGENT_THREADS)
        cleanup.callback(submitters.shutdown, cancel_futures=True)
        cleanup.callback(load_over.set)
        cleanup.callback(finished.set)
        cleanup.callback(interrupted.set)
        for chore in chores:
            background.submit(repeat, *chore)
        wrecking = background.submit(havoc.run, load_over, pause, noting)

        given, asking, settled, progressed, hurried = 0, {}, 0, began, set()
        while (now := time.monotonic()) - progressed < STALLED_SECONDS:
            asking = {job: size for job, size in asking.items() if not job.done()}
            is_quiet = wrecking.done() and not (asking or agents.to_compensate)
            if now - began > minutes * 60:
                count = given
            with suppress(psycopg.OperationalError):
                states = Counter(stored.unsettled(database).values())
                if is_quiet and not states:
                    break
                waiting = sum(asking.values()) + states.total()
                if given - waiting != settled:
                    settled, progressed = given - waiting, now
                if is_quiet and now - progressed > QUIET_SECONDS:
                    hurried |= stored.end_the_wait_of_doubts(database)
                if given == count and not asking and states["ready"] < AGENT_THREADS:
                    load_over.set()
                room = min(BACKLOG - waiting, count // SHORTEST_LOAD + 1, count - given)
                more = intents[given : given + max(room, 0)]
                for some in in_requests(more):
                    asking[submitters.submit(noting()(agents.begin), some)] = len(some)
                given += len(more)
                where = ", ".join(f"{number} {state}" for state, number in states.most_common())
                say(f"{max(settled, 0):,} settled; {havoc.latest}; {where}")
            time.sleep(1)
        finished.set()
        load_over.set()
        submitters.shutdown(cancel_futures=True)
        background.shutdown()

        record = Record(intents[:given], agents.accepted, {}, approver.approved, provider.ledger)
        record.lost_keys = agents.lost_keys
        result = Run(record, havoc.done, errors, provider.calls, provider.ledgers)
        result.seconds = time.monotonic() - began
        result.havoc["tokens rotated"] = shops.rotations
        result.havoc["doubts whose deadline was brought forward"] = len(hurried)
        _collect(result, stack, database, provider, shops, noting, say)
        with noting():
            database.primary.stop(signal.SIGINT)
            shutil.move(database.primary.data, home / "database")
        return result


def _collect(result, stack, database, provider, shops, noting, say):
    """A step that fails costs no other."""
    record = result.record
    say("Reading the histories")
    with noting():
        record.histories = stored.histories(database)
        record.told_at = stored.told_at(database)
        record.reported = stack.cli("lost").stdout
        result.tools_by_tag = stored.tools_by_tag(database)
        result.losses_noticed = len(database.ask("SELECT 1 FROM operations_loss"))
        result.havoc["commits whose answer was lost"] = database.front.lost_commits
    with noting():
        record.misdirected = shops.misdirected(record.intents)
    say("Reading the statements, and verifying the audit trail")
    with ThreadPoolExecutor(1) as beside:
        verifying = beside.submit(stack.cli, "audit", "verify")
        with noting():
            result.statements = books.read_statements(stack, database, provider)
            record.named_in_statements = books.named_as_extra(result.statements)
        with noting():
            result.audit_intact = verifying.result().returncode == 0


def _resume(stack, database):
    """An operator lifts the pause that follows a failover. A failure is left for the next round."""
    with suppress(psycopg.OperationalError, TimeoutExpired):
        if database.ask("SELECT 1 FROM operations_pause"):
            stack.cli("resume", **AT_THE_TERMINAL)


def _reinstate(stack, database):
    """An operator insists on a mistaken contract, so that its mistake goes on doing harm."""
    with suppress(psycopg.OperationalError, TimeoutExpired):
        for tool in stored.tools_with_a_withdrawal(database) & plan.MISTAKES.keys():
            stack.cli("tools", "reinstate", tool, "--reason", "It looks right.", **AT_THE_TERMINAL)
