"""`shortlist up`: the whole platform in the foreground."""

import os
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import click
from filelock import FileLock, Timeout

from shortlist.cli import launch, llms
from shortlist.cli.accounts import ADMIN, ensure_admin
from shortlist.cli.database import database_errors_explained, migrated, private_postgres_lock
from shortlist.home import DEFAULT_PORT, home, local_url, remember_local_url
from shortlist.imports import set_up_django
from shortlist.local import StartError, console
from shortlist.local.processes import Service, answers, free_port, keep_running

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
PORT_WAIT_SECONDS = 3  # The web server of an `up` that was just killed needs a moment to leave.
WORKER_STOP_SECONDS = 5  # Longer work is cut off, and taken up again after the next start.


@click.command()
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", default=DEFAULT_PORT, type=click.IntRange(0, 65535), help="0: any free.")
@click.option("--demo", is_flag=True, help="Add a project made from sample support tickets.")
@click.option(
    "--llm",
    metavar="NAME",
    envvar="SHORTLIST_LLM",
    help="An Ollama tag such as qwen3:8b, a GGUF file, or hf:ORG/REPO. Downloaded on first use.",
)
@click.option(
    "--cpu-workers",
    type=click.IntRange(min=1),
    help="Processes that import, train and classify.  [default: the cores plus one, up to 8]",
)
def up(host: str, port: int, demo: bool, llm: str | None, cpu_workers: int | None) -> None:
    """Run the database, the broker, the web server and the workers, until Ctrl-C."""
    with suppress(KeyboardInterrupt), _only_up(), ExitStack() as running:
        _stop_on_signals()
        port = port or free_port()
        application = Application(host, port)
        llm = llm and llms.choose(llm)
        servers = _start_private_servers(running, llm)
        set_up_django()
        with database_errors_explained(), migrated():
            password = ensure_admin()
        _check_broker()
        if llm:
            llms.provide(llm, is_private=any(server.name == "ollama" for server in servers))
        services = application.start(running, cpu_workers)
        if demo:
            _add_demo()
        services[0].wait_until_ready()
        remember_local_url(application.url)
        _announce(application.url, password)
        keep_running([*servers, *services])


class Application:
    """The web server and the two workers."""

    def __init__(self, host: str, port: int) -> None:
        self.host, self.port = host, port
        own_host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://{launch.address(own_host, port)}"
        _check_port(host, port)

    def start(self, running: ExitStack, cpu_workers: int | None) -> list[Service]:
        """Start all three without waiting for any. The web server comes first in the list."""
        tasks = {queue: launch.default_concurrency(queue) for queue in launch.QUEUES}
        tasks["cpu"] = cpu_workers or tasks["cpu"]
        services = [
            Service(
                "web",
                launch.web_command(self.host, self.port, processes=1),
                home(),
                is_ready=lambda: answers(f"{self.url}/healthz"),
                environment=launch.service_environment(),
                stop_seconds=10,
                orphan_signal=signal.SIGINT,
                logs_to_terminal=True,
            )
        ]
        services += [
            Service(
                f"{queue}-worker",
                launch.worker_command(queue, concurrency),
                home(),
                environment=launch.worker_environment(concurrency),
                stop_seconds=WORKER_STOP_SECONDS,
                orphan_signal=signal.SIGKILL,  # A gentle stop would wait for the broker.
                logs_to_terminal=True,
            )
            for queue, concurrency in tasks.items()
        ]
        for service in services:
            service.start()
            running.callback(service.stop)
        for service in services:
            running.callback(service.ask_to_stop)  # So that they wind down side by side.
        return services


@contextmanager
def _only_up() -> Iterator[None]:
    try:
        lock = FileLock(home() / "up.lock").acquire(timeout=0)
    except Timeout:
        raise StartError(
            f"Shortlist is already running from {home()}, at {local_url()}. "
            "Stop it, or set SHORTLIST_HOME to another folder."
        ) from None
    with lock:
        yield


def _stop_on_signals() -> None:
    def stop(*_: object) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)  # A second Ctrl-C must not cut the stop short.
        with suppress(OSError):  # After SIGHUP there is no terminal.
            console.print("Stopping")
        raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, stop)


def _check_port(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    deadline = time.monotonic() + PORT_WAIT_SECONDS
    while True:
        try:
            return socket.create_server((host, port), family=family).close()
        except OSError as error:
            if time.monotonic() > deadline:
                raise StartError(
                    f"Cannot listen on {launch.address(host, port)}: "
                    f"{str(error.strerror).partition(' (')[0]}. Choose another with --port."
                ) from error
        time.sleep(0.1)


def _start_private_servers(running: ExitStack, llm: str | None) -> list[Service]:
    """Start each server that the operator has not named, and tell the settings of it."""
    from shortlist.local.postgres import postgres
    from shortlist.local.redis import redis

    servers = []
    if not os.environ.get("DATABASE_URL"):
        running.enter_context(private_postgres_lock(wait_seconds=-1))
        servers.append(running.enter_context(postgres(home())))
    if not os.environ.get("REDIS_URL"):
        servers.append(running.enter_context(redis(home())))
    if llm and not os.environ.get("OLLAMA_HOST"):
        from shortlist.local.ollama import ollama

        port = free_port()
        os.environ["OLLAMA_HOST"] = f"http://127.0.0.1:{port}"
        os.environ["OLLAMA_NUM_PARALLEL"] = os.environ.get("SHORTLIST_OLLAMA_SLOTS", "1")
        servers.append(running.enter_context(ollama(home(), port)))
    return servers


def _check_broker() -> None:
    from django.conf import settings

    from shortlist.local.redis import answers_ping

    if not answers_ping(settings.REDIS_URL):
        console.print("Redis does not answer, so jobs will wait until it does. Check REDIS_URL.")


def _add_demo() -> None:
    from django.core.management import CommandError, call_command
    from django.db import connection

    console.print("Preparing the demo project")
    try:
        call_command("demo", verbosity=0)
    except CommandError as error:
        console.print(f"The demo project was not added: {error}")
    connection.close()


def _announce(url: str, password: str | None) -> None:
    from django.conf import settings

    if settings.DEFAULT_LLM:
        llm = settings.DEFAULT_LLM
    elif settings.OLLAMA_HOSTS:
        llm = "chosen for each model, from the servers in OLLAMA_HOST"
    else:
        llm = "none, so the base classifier answers alone (add one with --llm qwen3:8b)"
    lines = [f"\nShortlist is running at {settings.PUBLIC_URL or url}\n"]
    if password:
        lines += [f"  User:      {ADMIN}", f"  Password:  {password}"]
    if settings.OIDC_ISSUER:
        lines += [f"  Provider:  {settings.OIDC_ISSUER}"]
    if not settings.PASSWORDS:
        lines += [f"  Passwords: off; `shortlist user sign-in {ADMIN}` prints a link to get in"]
    lines += [f"  LLM:       {llm}", f"  Data:      {home()}", "\nPress Ctrl-C to stop."]
    click.echo("\n".join(lines))
