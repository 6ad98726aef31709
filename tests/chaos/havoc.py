"""What is done to Oncely's own processes and servers while the load runs."""

import random
import time
from collections import Counter

from redis import Redis

from tests.chaos.plan import DATABASE_TIMEOUT, FREEZE

COMMITS_LOST_AT_A_TIME = 5
LAG_SECONDS = 3
READ_ONLY_SECONDS = 3
_TRIES_TO_CATCH = 40
_STUCK = """SELECT 1 FROM pg_stat_activity
    WHERE state = 'idle in transaction' AND state_change < now() - interval '150 ms'"""


class Havoc:
    def __init__(self, stack, workers, beats, runners, database, agents, seed):
        self.done = Counter()
        self.latest = "no havoc yet"
        self._stack = stack
        self._workers = workers
        self._beats = beats
        self._runners = runners
        self._database = database
        self._agents = agents
        self._chance = random.Random(seed)

    def run(self, load_over, pause, noting):
        """Goes round every kind in a shuffled order, at least once, until the load is over."""
        kinds = [
            self.worker_killed,
            self.worker_frozen,
            self.beat_killed,
            self.runner_killed,
            self.runner_frozen,
            self.web_killed,
            self.redis_emptied,
            self.redis_stopped,
            self.postgresql_crashed,
            self.commit_acknowledgments_lost,
            self.connections_silenced,
            self.database_made_read_only,
        ]
        # These need load to mean anything, so a short run begins with them.
        first = [self.lagging_replica_promoted, self.worker_frozen_in_a_transaction]
        order = first + self._chance.sample(kinds, len(kinds))
        is_first_round = True
        while True:
            for kind in order:
                if load_over.wait(pause) and not is_first_round:
                    return
                self.latest = kind.__name__.replace("_", " ")
                with noting():
                    kind()
                    self.done[self.latest] += 1
            self._chance.shuffle(order)
            is_first_round = False

    def lagging_replica_promoted(self):
        """Agents then repeat what they asked for, some before any worker has noticed."""
        since = time.monotonic()
        with self._database.losing():
            time.sleep(LAG_SECONDS)
        self._agents.after_a_failover(since)

    def worker_frozen_in_a_transaction(self):
        worker = self._chance.choice(self._workers)
        for _ in range(_TRIES_TO_CATCH):
            worker.freeze()
            time.sleep(0.2)
            if caught := self._database.ask(_STUCK):
                self.done["worker frozen in a transaction, and caught"] += 1
                time.sleep(FREEZE)
            worker.thaw()
            if caught:
                return
            time.sleep(self._chance.uniform(0.02, 0.1))

    def connections_silenced(self):
        """For good, and with no reset. New ones work."""
        self._database.front.lose_connections()
        time.sleep(DATABASE_TIMEOUT)

    def database_made_read_only(self):
        for value, seconds in (("on", READ_ONLY_SECONDS), ("off", 0)):
            self._database.ask(f"ALTER SYSTEM SET default_transaction_read_only = {value}")
            self._database.ask("SELECT pg_reload_conf()")
            time.sleep(seconds)

    def worker_killed(self):
        self._chance.choice(self._workers).restart()

    def worker_frozen(self):
        _freeze(self._chance.choice(self._workers))

    def runner_killed(self):
        self._chance.choice(self._runners).restart()

    def runner_frozen(self):
        _freeze(self._chance.choice(self._runners))

    def beat_killed(self):
        self._chance.choice(self._beats).restart()

    def web_killed(self):
        self._stack.web.restart()

    def redis_emptied(self):
        with Redis.from_url(self._stack.redis.url) as client:
            client.flushall()

    def redis_stopped(self):
        self._stack.redis.kill()
        time.sleep(1)
        self._stack.redis.start()

    def postgresql_crashed(self):
        self._database.primary.crash()
        self._database.primary.start()

    def commit_acknowledgments_lost(self):
        self._database.front.lose_commits(COMMITS_LOST_AT_A_TIME)


def _freeze(process):
    process.freeze()
    time.sleep(FREEZE)
    process.thaw()
