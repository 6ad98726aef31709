"""`python -m tests.screenshots [FOLDER]` makes the README's pictures from a running console."""

import logging
import os
import shutil
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

FOLDER = Path(__file__).parents[1] / "docs" / "images"
WIDTH = 1360


@contextmanager
def staged():
    """A throwaway Oncely that has a day behind it: its address, and what happened in it."""
    import uuid_utils.compat
    from django.conf import settings
    from pytest_django.live_server_helper import LiveServer

    from sandbox.server import Sandbox
    from tests.console.scene import play
    from tests.support.migrated import migrated_sqlite
    from tests.support.world import World, reading

    shutil.copy(migrated_sqlite(), settings.DATABASES["default"]["NAME"])
    with Sandbox() as sandbox, patch.dict(os.environ, sandbox.env):
        world = World(sandbox)
        sandbox.provider.clock = lambda: time.time() + world.ahead.total_seconds()

        def id_of_the_time():
            return uuid_utils.compat.uuid7(nanoseconds=int(world.now().timestamp() * 1e9))

        with (
            patch("foundation.clock.now_after", reading(world.now)),
            patch("foundation.ids.uuid7", id_of_the_time),
        ):
            scene = play(world)
        server = LiveServer("127.0.0.1")
        try:
            yield server.url, scene
        finally:
            server.stop()


def pictures(scene) -> dict[str, tuple[str, int]]:
    """Each picture's page and height."""
    from tests.console.scene import GATEWAY

    return {
        "home": ("", 1000),
        "case": (f"recovery/case/{scene.in_review.case_id}/change/", 1000),
        "operation": (f"operations/operation/{scene.recovered.pk}/change/", 1000),
        "approval": (f"approvals/approval/{scene.held.approval_id}/change/", 800),
        "outage": (f"recovery/case/group/?tool={GATEWAY}&cause=lookup_unavailable", 900),
    }


def main(folder: Path) -> None:
    os.environ |= {"TEST_DATABASE": "sqlite", "DJANGO_ALLOW_ASYNC_UNSAFE": "true"}
    import django

    from tests.support.isolation import isolate

    isolate()
    django.setup()
    logging.disable(logging.WARNING)
    from tests.console.people import signed_in
    from tests.support.browser import chromium

    folder.mkdir(parents=True, exist_ok=True)
    with staged() as (url, scene), chromium() as browser:
        page = signed_in(browser.new_page(), url, scene.person)
        for name, (path, height) in pictures(scene).items():
            page.set_viewport_size({"width": WIDTH, "height": height})
            assert page.goto(f"{url}/admin/{path}", wait_until="networkidle").ok, path
            page.screenshot(path=folder / f"{name}.png")
            print(folder / f"{name}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else FOLDER)
