"""`oncely demo`: a throwaway Oncely, the sandbox, and a story told through their public APIs."""

import signal
from contextlib import suppress

from sandbox.demo import story, tour
from sandbox.demo.stage import open_stage


def play(port: int | None, *, stay: bool) -> None:
    # These unwind like Ctrl-C, so that the server stops and its data is removed.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    story.open_with()
    with suppress(KeyboardInterrupt), open_stage(port) as stage:
        story.retry_naively(stage)
        story.retry_through_oncely(stage)
        story.leave_a_case(stage)
        tour.amend(stage)
        tour.call_a_function(stage)
        tour.observe(stage)
        tour.close_the_books(stage)
        if stay:
            story.invite(stage)
            stage.wait()
