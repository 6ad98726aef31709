"""A PostgreSQL behind one address, with an asynchronous replica that can take its place."""

from contextlib import ExitStack, contextmanager

from tests.support.migrated import migrated_cluster
from tests.support.processes import eventually
from tests.support.relay import Relay
from tests.support.servers import Postgres, postgres_url

DATABASE = "oncely"


class Replicated(ExitStack):
    def __init__(self, relay=Relay):
        super().__init__()
        self._relay = relay

    def __enter__(self):
        self.primary = self.enter_context(Postgres(migrated_cluster()))
        self.primary.create_database(DATABASE)
        self.front = self.enter_context(self._relay(self.primary.port))
        self.url = postgres_url(self.front.port, DATABASE)
        self._replica = None
        return self

    def ask(self, statement: str) -> list:
        return self.primary.ask(statement, DATABASE)

    def add_replica(self):
        self._stream = self.enter_context(self._relay(self.primary.port))
        self._replica = self.enter_context(self.primary.replica(self._stream.port))

    @contextmanager
    def losing(self):
        """Replication stalls; at the end the primary dies, and the replica is promoted."""
        if not self._replica:
            self.add_replica()
        replica, self._replica = self._replica, None
        [(written,)] = self.ask("SELECT pg_current_wal_flush_lsn()")
        caught_up = f"SELECT pg_last_wal_replay_lsn() >= '{written}'"
        eventually(lambda: replica.ask(caught_up) == [(True,)], "the replica to catch up")
        self._stream.lose_connections()
        self._stream.silence()
        yield
        self.primary.close()
        assert replica.ask("SELECT pg_promote()") == [(True,)]
        self.primary, self.front.target = replica, replica.port
