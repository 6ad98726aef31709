"""One run: start everything, apply load and havoc, let it settle, and collect the record."""

import json
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from threading import Event

import psycopg

from sandbox.faults import Fault
from sandbox.server import Sandbox
from sandbox.tokens import SharedProvider
from tests.accounts.chaos import Shops
from tests.chaos import plan
from tests.chaos.books import Books, close_books
from tests.chaos.commits import CommitLoser
from tests.chaos.crowd import Agents, Approver, Operators
from tests.chaos.havoc import Havoc
from tests.chaos.verdict import SETTLED, Record
from tests.support.processes import Process
from tests.support.replication import DATABASE, Replicated
from tests.support.servers import Redis, postgres_url
from tests.support.stack import Stack

RUNNER = [sys.executable, "-m", "tests.chaos.runner"]
AGENT_THREADS = 8
# With no operation settling for this long, the rest count as lost.
STALLED_SECONDS = 90


@dataclass
class Run:
    record: Record
    havoc: Counter
    lost_commits: int
    caught_in_a_transaction: int
    losses_noticed: int
    calls: int
    faulty_calls: int
    seconds: float
    audit_intact: bool
    books: Books


def run(home, *, count, seed, pause, ignore_keys=False, progress=lambda text: None) -> Run:
    intents = plan.plan(count, seed)
    provider = SharedProvider(lag=plan.LOOKUP_LAG, page_size=1, ignore_keys=ignore_keys)
    with ExitStack() as cleanup:
        enter = cleanup.enter_context
        database = enter(Replicated())
        commits = enter(CommitLoser(database.front.port))
        env = enter(Sandbox(provider)).env | {
            "ONCELY_LEASE_MARGIN": f"{plan.LEASE_MARGIN}s",
            "ONCELY_DATABASE_TIMEOUT": f"{plan.DATABASE_TIMEOUT}s",
        }
        relayed = postgres_url(commits.port, DATABASE)
        stack = enter(Stack(home, database_url=relayed, redis=enter(Redis(home)), env=env))
        workers, beats = [stack.worker, stack.add("worker")], [stack.beat, stack.add("beat")]
        stack.apply(*plan.CONTRACTS)
        agents = Agents(stack.agent)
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

        havoc = Havoc(stack, workers, beats, runners, database, commits, agents, seed)
        provider.faults.at_random(plan.FAULT_RATE, seed=seed, seconds=plan.PROVIDER_DELAY)
        began = time.monotonic()
        load_over, finished = Event(), Event()
        background = enter(ThreadPoolExecutor())
        submitters = ThreadPoolExecutor(AGENT_THREADS)
        cleanup.callback(submitters.shutdown, cancel_futures=True)
        cleanup.callback(load_over.set)
        cleanup.callback(finished.set)
        chores = [
            agents.compensate,
            approver.decide,
            operators.work,
            shops.rotate,
            partial(_resume, stack, database),
        ]
        rounds = [background.submit(_repeat, chore, finished) for chore in chores]
        wrecking = background.submit(havoc.run, load_over, pause)
        submitted = [submitters.submit(agents.begin, intent) for intent in intents]

        settled, progressed = 0, time.monotonic()
        while time.monotonic() - progressed < STALLED_SECONDS:
            time.sleep(1)
            for job in (*rounds, wrecking, *submitted):
                if job.done():
                    job.result()
            if not (states := _states(database)):
                continue
            now_settled = sum(states[state] for state in SETTLED)
            if now_settled != settled:
                settled, progressed = now_settled, time.monotonic()
            progress(f"{len(agents.accepted):,} accepted, {settled:,} settled")
            if all(job.done() for job in submitted) and states["ready"] < AGENT_THREADS:
                load_over.set()
            if wrecking.done() and settled == states.total() and not agents.to_compensate:
                break
        finished.set()
        load_over.set()
        background.shutdown()
        return Run(
            Record(
                intents,
                agents.accepted,
                _histories(database),
                approver.approved,
                provider.ledger,
                agents.lost_keys,
                stack.cli("lost").stdout,
                shops.misdirected(intents),
            ),
            havoc.done + Counter({"tokens rotated": shops.rotations}),
            commits.lost,
            havoc.caught_in_a_transaction,
            len(database.ask("SELECT 1 FROM operations_loss")),
            len(provider.calls),
            sum(call.fault is not Fault.NONE for call in provider.calls),
            time.monotonic() - began,
            stack.cli("audit", "verify", check=False).returncode == 0,
            close_books(stack, provider),
        )


def _repeat(chore, finished):
    while not finished.wait(1):
        chore()


def _resume(stack, database):
    """An operator lifts the pause that follows a failover. A failure is left for the next round."""
    with suppress(psycopg.OperationalError):
        if database.ask("SELECT 1 FROM operations_pause"):
            stack.cli("resume", check=False)


def _states(database) -> Counter:
    """Empty while PostgreSQL is down."""
    try:
        query = "SELECT state, count(*) FROM operations_operation GROUP BY state"
        return Counter(dict(database.ask(query)))
    except psycopg.OperationalError:
        return Counter()


def _histories(database) -> dict[str, list[str]]:
    histories = defaultdict(list)
    query = "SELECT chain, data FROM audit_event WHERE kind = 'moved' ORDER BY seq"
    for chain, data in database.ask(query):
        histories[str(chain)].append(json.loads(data)["state"])
    return histories
