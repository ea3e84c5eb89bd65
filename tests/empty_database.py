"""A PostgreSQL that has the tables and no rows. Migrating is slow, so it is made only once."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

ROOT = Path(__file__).parents[1]
KEPT = ROOT / ".pytest_cache/empty-database"
MADE_FROM = ("constraints.txt", "shortlist/local/postgres.py", "shortlist/*/migrations/*.py")


def make_empty_database():
    sources = sorted(path for pattern in MADE_FROM for path in ROOT.glob(pattern))
    made = KEPT / hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
    KEPT.parent.mkdir(exist_ok=True)
    with FileLock(f"{KEPT}.lock"):
        if not made.exists():
            shutil.rmtree(KEPT, ignore_errors=True)
            _migrate()
            made.touch()


def copy_empty_database(home):
    make_empty_database()
    home.mkdir(mode=0o700, exist_ok=True)
    # Unlike shutil, cp keeps the files' owner.
    subprocess.run(["cp", "-a", KEPT / "postgres", home], check=True)


def _migrate():
    command = [sys.executable, "-c", "import shortlist.cli as c; c.main()", "manage", "migrate"]
    environment = os.environ | {"SHORTLIST_HOME": str(KEPT), "DATABASE_URL": ""}
    subprocess.run([*command, "--verbosity=0"], cwd=ROOT, env=environment, check=True)


if __name__ == "__main__":
    make_empty_database()
