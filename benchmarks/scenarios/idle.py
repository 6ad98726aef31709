"""Throughput beside tools and accounts that have nothing to do."""

from contextlib import ExitStack

from benchmarks import tables
from benchmarks.lab import Lab
from benchmarks.scenarios.turns import TURNS_A_ROUND, side_by_side, take_turn
from benchmarks.systems.oncely import OncelyWithAccounts
from benchmarks.systems.tools import write_idle_contracts

FEW, SIZE = 10, 2000


def measure(lab: Lab) -> None:
    size = lab.options.size or SIZE
    idle = {
        f"{FEW} of each": (FEW, FEW),
        f"{size:,} tools": (size, FEW),
        f"{size:,} accounts": (FEW, size),
    }
    databases = {column: f"idle_{n}" for n, column in enumerate(idle)}
    for database in databases.values():
        lab.postgres.create(database)
    with ExitStack() as stack:
        systems = side_by_side(lab, stack, databases, OncelyWithAccounts)
        for column, (tools, accounts) in idle.items():
            write_idle_contracts(folder := lab.folder / databases[column], tools)
            systems[column].command("tools", "apply", str(folder))
            systems[column].set_accounts({f"idle-{n}": f"token-{n:08}" for n in range(accounts)})
        for _ in range(lab.options.rounds * TURNS_A_ROUND):
            for column, oncely in systems.items():
                take_turn(oncely, tables.IDLE, column)
