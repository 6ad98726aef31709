"""Serve Python functions as tools, from your own process."""

from oncely_client.runner.context import Current, NothingDone, current
from oncely_client.runner.serving import Runner
from oncely_client.runner.tools import RunnerTool

__all__ = ["Current", "NothingDone", "Runner", "RunnerTool", "current"]
