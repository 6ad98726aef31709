"""The systems, by the names that `--system` takes."""

from benchmarks.lab import Lab
from benchmarks.systems.base import System
from benchmarks.systems.oncely import FullOncely, Oncely
from benchmarks.systems.peers import Celery, Dbos, Temporal

SYSTEMS: dict[str, type[System]] = {
    "full": FullOncely,
    "bare": Oncely,
    "dbos": Dbos,
    "temporal": Temporal,
    "celery": Celery,
}


def chosen_systems(lab: Lab) -> list[type[System]]:
    return [SYSTEMS[name] for name in lab.options.systems]
