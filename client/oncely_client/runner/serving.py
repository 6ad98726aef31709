import asyncio
import atexit
import logging
import signal
import sys
import threading
import time
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, ParamSpec, Self, TypeVar

from oncely_client import digits
from oncely_client.runner.collecting import Process, pauses
from oncely_client.runner.hints import Parameters, plain
from oncely_client.runner.link import Away, Link
from oncely_client.runner.tools import RunnerTool

logger = logging.getLogger("oncely_client.runner")

P = ParamSpec("P")
R = TypeVar("R")

MOST_SLOTS = 1000
_SECONDS_TO_STOP = 30.0


class Runner:
    """Publishes functions as tools and runs their calls, up to `slots` at once.

    The defaults of `url` and `key` are ONCELY_URL and ONCELY_RUNNER_KEY, read when it starts.
    """

    def __init__(self, url: str | None = None, key: str | None = None, *, slots: int = 8) -> None:
        if not 1 <= slots <= MOST_SLOTS:
            raise ValueError(f"`slots` must be from 1 to {MOST_SLOTS}.")
        self.tools: dict[str, RunnerTool[..., Any]] = {}
        self._url, self._key, self._slots = url, key, slots
        self._process: Process | None = None

    def tool(
        self, name: str | None = None, *, effect: str = "write", **keys: Any
    ) -> Callable[[Callable[P, R]], RunnerTool[P, R]]:
        """Takes a contract's keys, such as `timeout`, `approval`, `amount` and `sensitive`."""
        if callable(name):
            raise TypeError('Write it with brackets, as in @runner.tool("billing.credit").')

        def add(function: Callable[P, R]) -> RunnerTool[P, R]:
            # A hint that is written as text may name a class of the enclosing function.
            parameters = Parameters(function, dict(sys._getframe(1).f_locals))
            given = {"effect": effect, **keys}
            tool = RunnerTool(name or function.__name__, function, parameters, given)
            if self._process:
                raise RuntimeError(f"Declare {tool.name} before the runner starts.")
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise ValueError(f"This runner has a tool {tool.name} already.")
            return tool

        return add

    def serve(self) -> None:
        """Blocks until SIGINT or SIGTERM, and then lets the running calls end."""
        self.start()
        process = self._process
        assert process
        is_main = threading.current_thread() is threading.main_thread()
        if takes_sigterm := is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            process.ended.wait()
        except KeyboardInterrupt:
            logger.info("Stopping, once the running calls have ended.")
        finally:
            if takes_sigterm:
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
            self.stop()
        if process.refusal:
            raise process.refusal

    def start(self, *, loop: asyncio.AbstractEventLoop | None = None) -> Self:
        """Publishes the tools, and serves them in the background. Raises Refused.

        `async` functions run in `loop` or, without one, in a loop of the runner's own.
        """
        if self._process:
            raise RuntimeError("This runner has started already.")
        if not self.tools:
            raise ValueError("This runner has no tools; declare one with @runner.tool(NAME).")
        link = Link(self._url, self._key)
        process = Process(link, self.tools, self._slots, loop)
        try:
            self._publish(link)
            process.start()
        except BaseException:
            link.close()
            raise
        self._process = process
        atexit.register(self.stop)
        return self

    def stop(self, timeout: float | None = _SECONDS_TO_STOP) -> None:
        """Collects no more, and waits until the running calls are answered for."""
        process, self._process = self._process, None
        atexit.unregister(self.stop)
        if process:
            process.stop()
            if not process.ended.wait(timeout):
                logger.warning("Some calls are not answered for. Oncely will look into them.")

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def write_contracts(self, folder: str | PathLike[str]) -> None:
        """One file for each tool, for an administrator's `oncely tools plan` and `apply`."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, tool in self.tools.items():
            text = digits.dumps(tool.contract, default=plain, indent=2, ensure_ascii=False)
            Path(folder, f"{name}.yaml").write_text(text + "\n", encoding="utf-8")

    def _publish(self, link: Link) -> None:
        contracts = [tool.contract for tool in self.tools.values()]
        for number, pause in enumerate(pauses()):
            try:
                kept = link.post("publish", {"contracts": contracts})["kept"]
                break
            except Away as error:
                if not number:
                    logger.warning("%s; the runner waits for it.", error)
                time.sleep(pause)
        if kept:
            logger.warning("%s will run under a later, stricter contract.", ", ".join(kept))
