"""The time that Oncely adds to a runner's function, from submitting to the result in hand."""

import asyncio
import sys
import time
from functools import partial
from statistics import median
from uuid import uuid4

import uvloop

from benchmarks import tables
from benchmarks.connection import connect
from benchmarks.lab import Lab
from benchmarks.processes import ROOT
from benchmarks.systems.oncely import OPERATIONS, EmbeddedOncely, Oncely
from benchmarks.work import BenchmarkFailure

SIZE = 100
WARM_UP = 5
# A model does not call again the moment that it is answered.
PAUSE_SECONDS = 0.05


def measure(lab: Lab) -> None:
    for column, system in {"PostgreSQL": Oncely, "SQLite": EmbeddedOncely}.items():
        with system(lab) as oncely:
            oncely.spawn(
                "runner",
                [sys.executable, ROOT / "benchmarks" / "runner.py"],
                ONCELY_URL=f"http://127.0.0.1:{oncely.ports[0]}",
                ONCELY_RUNNER_KEY=oncely.command("runner", "add", "notes"),
            ).wait_until(partial(_is_alive, oncely))
            key = oncely.command("agent", "add", "caller")
            for _ in range(lab.options.rounds):
                taken = uvloop.run(_median(oncely.ports[0], key, lab.options.size or SIZE))
                lab.results.add(tables.ADDED, "a runner's call", column, taken)


def _is_alive(oncely: Oncely) -> bool:
    return oncely.command("runner", "list").endswith("1")


async def _median(port: int, key: str, size: int) -> float:
    taken = []
    async with connect(port) as connection:
        for _ in range(WARM_UP + size):
            await asyncio.sleep(PAUSE_SECONDS)
            text = str(uuid4())
            headers = {"Authorization": f"Bearer {key}", "Idempotency-Key": text}
            call = {"tool": "notes.add", "arguments": {"text": text}}
            began = time.perf_counter()
            answer = await connection.post(OPERATIONS, call, {**headers, "Prefer": "wait=30"})
            taken.append((time.perf_counter() - began) * 1000)
            if answer["result"] != {"text": text}:
                raise BenchmarkFailure(f"A runner's call gave no result: {answer}")
    return median(taken[WARM_UP:])
