"""The web server and the workers: how each is run, and a command for each on its own."""

import os
import socket
import sys
from typing import NoReturn

import click

from shortlist.cli.accounts import admin_password_file, ensure_admin
from shortlist.cli.database import database_errors_explained, migrated
from shortlist.home import DEFAULT_PORT
from shortlist.imports import set_up_django

QUEUES = ("cpu", "llm")

# -P keeps the working directory off the path, where a folder named `platform` would break Python.
PYTHON = [sys.executable, "-P", "-m"]


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def web_command(host: str, port: int, processes: int) -> list[str]:
    return [
        *PYTHON,
        "gunicorn",
        "shortlist.wsgi:application",
        "--config=python:shortlist.cli.gunicorn",
        f"--bind={address(host, port)}",
        f"--workers={processes}",
    ]


def worker_command(queue: str, concurrency: int) -> list[str]:
    # On macOS a forked child can crash inside the system's libraries.
    pool = "prefork" if queue == "cpu" and sys.platform != "darwin" else "threads"
    return [
        *PYTHON,
        "celery",
        "--app=shortlist.jobs.celery:app",
        "--quiet",
        "worker",
        f"--queues={queue}",
        f"--hostname={queue}-{os.getpid()}@%h",
        f"--pool={pool}",
        f"--concurrency={concurrency}",
        # Workers coordinate through PostgreSQL and need not know of each other.
        "--without-gossip",
        "--without-mingle",
        "--without-heartbeat",
    ]


def default_concurrency(queue: str) -> int:
    from django.conf import settings
    from joblib import cpu_count  # Unlike os.cpu_count, it knows a container's limit.

    if queue == "llm":
        # Two threads for each slot keep a server busy. Staff may add servers later.
        return max(2 * len(settings.OLLAMA_HOSTS) * settings.OLLAMA_SLOTS + 4, 16)
    # One more than the cores, because trainings leave one process to other work.
    return int(min(max(cpu_count() // settings.THREADS, 1) + 1, 8))


def service_environment() -> dict[str, str]:
    from django.conf import settings

    # Left alone, each process's numerical libraries would start a thread for every core.
    limits = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
    return dict.fromkeys(limits, str(settings.THREADS))


def worker_environment(concurrency: int) -> dict[str, str]:
    return service_environment() | {"SHORTLIST_WORKER_TASKS": str(concurrency)}


def _become(command: list[str], environment: dict[str, str]) -> NoReturn:
    os.execve(command[0], command, {**os.environ, **environment})


@click.command()
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", default=DEFAULT_PORT, type=click.IntRange(1, 65535))
@click.option("--processes", default=2, type=click.IntRange(min=1))
def web(host: str, port: int, processes: int) -> None:
    """Apply migrations, then serve the pages and the REST API."""
    set_up_django()
    with database_errors_explained(), migrated():
        # A deployment's output is a log, so it gets the password's place and not the password.
        if ensure_admin():
            click.echo(f"The first password of admin is in {admin_password_file()}")
    _become(web_command(host, port, processes), service_environment())


@click.command()
@click.option(
    "--queue",
    type=click.Choice(QUEUES),
    default="cpu",
    help="cpu imports, trains and classifies; llm waits for the LLM servers.",
)
@click.option(
    "--concurrency",
    type=click.IntRange(min=1),
    help="Tasks at once.  [default: cpu, the cores plus one, up to 8; llm, at least 16]",
)
@click.option("--check", is_flag=True, help="Only check that this machine's worker is at work.")
def worker(queue: str, concurrency: int | None, check: bool) -> None:
    """Work on the jobs of one queue."""
    if not check:
        concurrency = concurrency or default_concurrency(queue)
        _become(worker_command(queue, concurrency), worker_environment(concurrency))
    set_up_django()
    from shortlist.jobs.health import live_workers

    with database_errors_explained():
        if not live_workers().filter(queue=queue, host=socket.gethostname()).exists():
            raise click.ClickException(f"No {queue} worker on this machine has reported lately.")
