"""Throughput under a budget, by how many sends its window holds."""

from contextlib import ExitStack

from benchmarks import tables
from benchmarks.lab import Lab
from benchmarks.scenarios.turns import TURNS_A_ROUND, side_by_side, take_turn
from benchmarks.systems.oncely import FullOncely

FEW, SIZE = 100, 100_000


def measure(lab: Lab) -> None:
    sizes = {f"{size:,}": size for size in (FEW, lab.options.size or SIZE)}
    databases = {column: f"window_{size}" for column, size in sizes.items()}
    for database in databases.values():
        lab.postgres.create(database)
    with ExitStack() as stack:
        systems = side_by_side(lab, stack, databases, FullOncely)
        for _ in range(lab.options.rounds * TURNS_A_ROUND):
            for column, oncely in systems.items():
                _fill(oncely, sizes[column])
                take_turn(oncely, tables.WINDOW, column)


def _fill(oncely: FullOncely, size: int) -> None:
    """Spread over the window, so that some leave it meanwhile. The turn pays for summing them."""
    with oncely.lab.postgres.connect(oncely.database) as session:
        with session.transaction():
            session.execute("SET LOCAL session_replication_role = replica")  # No foreign keys.
            session.execute("TRUNCATE approvals_spend, approvals_tally")
            session.execute(
                """INSERT INTO approvals_spend (budget_id, operation_id, holder, at, amount, counts)
                SELECT id, gen_random_uuid(), '', now() - "window" * n / %s, 900, true
                FROM approvals_budget, generate_series(%s::int - 1, 0, -1) n""",
                [size, size],
            )
        session.execute("VACUUM ANALYZE approvals_spend")
