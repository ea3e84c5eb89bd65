"""Points Django at a throwaway data folder before its settings are read."""

import atexit
import gc
import os
import shutil
import tempfile
from importlib import import_module

import django
import pytest
from django.conf import settings

from shortlist.home import DATABASE_NAME

# A developer's own settings must never lead the tests to real data.
for name in list(os.environ):
    is_ours = name.startswith("SHORTLIST_") and name != "SHORTLIST_CACHE"
    if is_ours or name in {"DATABASE_URL", "REDIS_URL", "OLLAMA_HOST"}:
        del os.environ[name]
os.environ["SHORTLIST_HOME"] = tempfile.mkdtemp(prefix="shortlist-test-")
atexit.register(shutil.rmtree, os.environ["SHORTLIST_HOME"], ignore_errors=True)

# One thread for numerical work, as in a worker. More would fight the other tests for the cores.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

# With all libraries loaded, each full search for garbage takes half a second.
gc.set_threshold(50_000)
atexit.register(gc.freeze)

os.environ["DJANGO_SETTINGS_MODULE"] = "shortlist.settings"
django.setup()
import_module("shortlist.jobs.broker")  # It would set the variable again.
# With it, pytest's workers would load the settings before they have a folder of their own.
del os.environ["DJANGO_SETTINGS_MODULE"]

pytest.register_assert_rewrite("tests.system.stack")
pytest_plugins = ["tests.services", "tests.fixtures"]

SLOWEST_FIRST = [f"tests/{name}/" for name in ("system", "releases", "web", "api", "platform")]


@pytest.fixture(scope="session")
def django_db_modify_db_settings(postgres_server, redis_server):
    """pytest-django asks for this before it creates the test database."""
    settings.DATABASES["default"].setdefault("TEST", {})["TEMPLATE"] = DATABASE_NAME


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Files are handed out in this order. With the slow ones first, both cores finish together.

    A system test that runs alone would wait long for its neighbours, so it goes among quick ones.
    """
    alone = {item.path for item in items if item.get_closest_marker("real_llm")}

    def turn(item):
        folders = [item.nodeid.startswith(folder) for folder in SLOWEST_FIRST]
        if not any(folders):
            return len(folders) + 1
        return len(folders) if folders[0] and item.path in alone else folders.index(True)

    items.sort(key=turn)
