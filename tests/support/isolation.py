"""Keeps a test run away from the developer's own settings and data."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

from tests.support.processes import free_port
from tests.support.servers import POSTGRES_BIN, postgres_url

SQLITE_FORCED = os.environ.get("TEST_DATABASE", "").lower() == "sqlite"
ON_POSTGRES = POSTGRES_BIN is not None and not SQLITE_FORCED
POSTGRES_PORT = free_port()
DATABASE = "oncely"


def scratch_folder() -> Path:
    """A folder that lasts as long as this process."""
    folder = tempfile.mkdtemp(prefix="oncely-test-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def isolate() -> None:
    """Names a throwaway home and database. The server starts when a test first needs it."""
    for name in [name for name in os.environ if name.startswith("ONCELY_")]:
        del os.environ[name]
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    os.environ["ONCELY_HOME"] = str(scratch_folder())
    # Fixed, because the cached databases may hold keys that are wrapped with it.
    os.environ["ONCELY_SECRET_KEY"] = "for-tests-only-3f9c1d7e5b2a48c6a0e4d8b7c5f1a2e9-0123"
    # The sandbox provider serves every tenant.
    os.environ["ONCELY_TENANT_REACH"] = "*=PAYMENTS_*"
    if ON_POSTGRES:
        os.environ["ONCELY_DATABASE_URL"] = postgres_url(POSTGRES_PORT, DATABASE)
