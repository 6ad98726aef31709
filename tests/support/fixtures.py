"""Databases, servers and process stacks. Each starts when a test first asks for it."""

import os
import shutil
from contextlib import ExitStack, contextmanager
from functools import cache
from uuid import uuid4

import httpx
import pytest
from django.conf import settings
from django.db import connection, transaction
from django.test import TransactionTestCase

from contracts import versions
from sandbox.server import Sandbox
from tenants import vault
from tenants.services.tenants import ensure_defaults
from tests.support.isolation import DATABASE, ON_POSTGRES, POSTGRES_PORT
from tests.support.migrated import migrated_cluster, migrated_sqlite
from tests.support.servers import POSTGRES_BIN, REDIS_SERVER, Postgres, Redis
from tests.support.stack import Stack


@pytest.fixture(scope="session")
def postgres_server():
    if POSTGRES_BIN is None:
        pytest.skip("PostgreSQL is not installed")
    with Postgres(migrated_cluster(), port=POSTGRES_PORT) as server:
        yield server


@pytest.fixture(scope="session")
def django_db_setup(request):
    """Copies a migrated database to where the settings point, so child processes share it."""
    if ON_POSTGRES:
        request.getfixturevalue("postgres_server").create_database(DATABASE)
    else:
        shutil.copy(migrated_sqlite(), settings.DATABASES["default"]["NAME"])


@pytest.fixture(scope="session", autouse=True)
def _quick_emptying():
    """Django's flush truncates every table and makes the permissions again, at a second a test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", lambda _: _empty_database())
        # A new session would have to read the catalog and plan every statement again.
        patch.setattr(TransactionTestCase, "_should_reload_connections", lambda _: False)
        yield


@pytest.fixture(scope="session", autouse=True)
def _certificates_read_once():
    """Each httpx client would read every authority's certificate, even for plain HTTP."""

    @cache
    def made(_file, _folder, **options):
        return httpx.create_ssl_context(**options)

    def context(**options):
        return made(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"), **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("httpx._transports.default.create_ssl_context", context)
        yield


def _empty_database():
    kept = {"auth_permission", "django_content_type", "django_migrations"}
    with transaction.atomic(), connection.cursor() as cursor:
        tables = set(connection.introspection.table_names(cursor)) - kept
        deletions = [f'DELETE FROM "{table}"' for table in tables]
        if ON_POSTGRES:
            no_triggers = "SET LOCAL session_replication_role = replica"
            deletions = [";".join([no_triggers, *deletions, "DISCARD TEMP"])]
        for statement in deletions:
            cursor.execute(statement)
    vault.forget()
    versions.forget()
    ensure_defaults()


def _new_redis(folder):
    if REDIS_SERVER is None:
        pytest.skip("Redis is not installed")
    return Redis(folder)


@pytest.fixture
def redis_server(tmp_path):
    with _new_redis(tmp_path) as server:
        yield server


@pytest.fixture(scope="session")
def open_stack(request, tmp_path_factory):
    """`with open_stack("embedded" or "production", env={...}) as stack`; not yet started."""

    @contextmanager
    def opened(mode="embedded", *, env=None, migrated=True, fresh=False):
        home = tmp_path_factory.mktemp(mode)
        with ExitStack() as cleanup:
            if mode == "embedded":
                parts = {}
                if migrated:
                    shutil.copy(migrated_sqlite(), home)
            else:
                server = request.getfixturevalue("postgres_server")
                template = {} if migrated else {"template": "template0"}
                parts = {
                    "database_url": server.create_database(uuid4().hex, **template),
                    "redis": cleanup.enter_context(_new_redis(home)),
                }
            yield cleanup.enter_context(Stack(home, env=env, fresh=fresh, **parts))

    return opened


@pytest.fixture
def sandbox(monkeypatch):
    """The payments provider in a thread, and the environment that its contracts read."""
    with Sandbox() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server
