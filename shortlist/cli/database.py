"""Getting a command to the database, whether or not `shortlist up` is running."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import click
from filelock import FileLock, Timeout

from shortlist.home import home
from shortlist.imports import set_up_django
from shortlist.local import console

MIGRATION_LOCK = 0x53484F52  # Any number that nothing else uses for an advisory lock.


@contextmanager
def private_postgres_lock(wait_seconds: float) -> Iterator[None]:
    """Held by whichever command runs the private PostgreSQL. It ends with its process."""
    with FileLock(home() / "postgres.lock", timeout=wait_seconds):
        yield


@contextmanager
def django_ready() -> Iterator[None]:
    """Set Django up, and run the private PostgreSQL meanwhile if nothing else does."""
    with ExitStack() as stack:
        if not os.environ.get("DATABASE_URL"):
            try:
                stack.enter_context(private_postgres_lock(wait_seconds=0))
            except Timeout:
                pass
            else:
                from shortlist.local.postgres import postgres

                stack.enter_context(postgres(home()))
        set_up_django()
        with database_errors_explained():
            yield


@contextmanager
def database_errors_explained() -> Iterator[None]:
    from django.db import OperationalError

    try:
        yield
    except OperationalError as error:
        if os.environ.get("DATABASE_URL"):
            advice = "Check DATABASE_URL, and that the server is running."
        else:
            advice = f"Set DATABASE_URL, or wait until `shortlist up` is ready in {home()}."
        raise click.ClickException(f"PostgreSQL: {str(error).strip()}\n{advice}") from error


def has_pending_migrations() -> bool:
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


@contextmanager
def migrated() -> Iterator[None]:
    """Bring the tables up to date. Servers that start together run this, and its body, in turn."""
    from django.core.management import call_command
    from django.db import connection

    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        if has_pending_migrations():
            console.print("Preparing the database")
            call_command("migrate", interactive=False, verbosity=0)
        yield
    finally:
        connection.close()  # This gives up the lock.


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def manage(arguments: tuple[str, ...]) -> None:
    """Run one of Django's commands."""
    from django.core.management import execute_from_command_line

    with django_ready():
        execute_from_command_line(["shortlist manage", *arguments])
