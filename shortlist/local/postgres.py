"""A PostgreSQL server that listens only on a socket inside its own data folder."""

import os
import pwd
import shutil
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psycopg

from shortlist import programs
from shortlist.home import DATABASE_NAME, cache, private_database_url
from shortlist.local import StartError
from shortlist.local.processes import Service

# A data folder can be opened only by the major version that made it.
MAJOR_VERSION = 17

SETTINGS = {
    "listen_addresses": "",
    "port": "5432",  # Part of the socket's name, which PGPORT would otherwise change.
    "unix_socket_directories": ".",
    "unix_socket_permissions": "0700",
    "max_connections": "300",
    "shared_buffers": "256MB",
    "work_mem": "32MB",
    "maintenance_work_mem": "128MB",
    "max_wal_size": "2GB",
    "random_page_cost": "1.1",
    "jit": "off",
    # Failed statements and the details of errors quote users' texts.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}


def postgres_programs(major_version: int = MAJOR_VERSION) -> Path:
    return programs.install("postgresql", f"{major_version}.*")


def postgres(data_folder: Path, settings: Mapping[str, str] = {}) -> Service:
    """The server for `private_database_url(data_folder)`, with its database made if need be."""
    folder = data_folder / "postgres"
    if not folder.exists():
        _initialise(folder)

    def remove_stale_locks() -> None:
        # The last server is known to be gone, but a stranger may have its process id by now.
        for name in ("postmaster.pid", ".s.PGSQL.5432.lock"):
            (folder / name).unlink(missing_ok=True)

    path, options = _way_in(folder)
    flags = [f"--{name}={value}" for name, value in {**SETTINGS, **settings}.items()]
    return Service(
        "postgres",
        [postgres_programs() / "postgres", "-D", path, *flags],
        data_folder,
        is_ready=lambda: accepts_connections(private_database_url(data_folder)),
        prepare=remove_stale_locks,
        popen_options=options,
        stop_signal=signal.SIGINT,  # SIGTERM would wait for every client to leave.
        orphan_signal=signal.SIGINT,
    )


def accepts_connections(url: str) -> bool:
    try:
        psycopg.connect(url, connect_timeout=5).close()
    except psycopg.OperationalError:
        return False
    return True


def _way_in(folder: Path) -> tuple[str, dict[str, Any]]:
    """The path by which PostgreSQL is to know `folder`, and the options to start it with.

    PostgreSQL refuses to run as root, and `nobody` cannot pass through a folder such as /root.
    So it starts inside its own folder and knows it as its working directory. The folders above
    stay closed, which also keeps other programs that run as `nobody` away from the socket.
    """
    if os.geteuid() != 0:
        return str(folder), {"cwd": folder}
    account = pwd.getpwnam("nobody")
    os.chown(folder, account.pw_uid, account.pw_gid)
    options = {"cwd": folder, "user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
    return "/proc/self/cwd", options


def _initialise(folder: Path) -> None:
    """Made aside and then renamed, so that an interrupted first start leaves nothing half-made."""
    binaries = postgres_programs()
    draft = folder.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    path, options = _way_in(draft)

    def run(program: str, *arguments: str, statement: str = "") -> None:
        try:
            subprocess.run(
                [binaries / program, *arguments],
                input=statement,
                capture_output=True,
                text=True,
                check=True,
                **options,
            )
        except PermissionError as error:
            raise StartError(
                f"PostgreSQL's account cannot run the programs in {cache()}. "
                "Set SHORTLIST_CACHE to a folder that every account can read."
            ) from error
        except subprocess.CalledProcessError as error:
            raise StartError(f"PostgreSQL could not set up {folder}:\n{error.stderr}") from error

    run(
        "initdb",
        f"--pgdata={path}",
        f"--username={DATABASE_NAME}",
        "--auth-local=trust",
        "--auth-host=reject",
        "--encoding=UTF8",
        "--locale=C",
        "--locale-provider=builtin",
        "--builtin-locale=C.UTF-8",
    )
    statement = f"CREATE DATABASE {DATABASE_NAME}"
    run("postgres", "--single", "-D", path, "--exit_on_error=on", "postgres", statement=statement)
    draft.rename(folder)
