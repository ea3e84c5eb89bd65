"""One zip file that holds the database and every stored file that it names."""

import os
import shutil
import subprocess
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from shortlist import scratch
from shortlist.cli.database import django_ready
from shortlist.home import home
from shortlist.platform.work import WaitingError

DUMP = "database.dump"
FILES = "files/"
MOST_MOMENTS = 20
MOST_LISTED = 20


@click.command()
@click.argument("archive", type=click.Path(dir_okay=False, path_type=Path))
def backup(archive: Path) -> None:
    """Write the database and the stored files to ARCHIVE, a zip file. Shortlist may be running."""
    if archive.exists():
        raise click.ClickException(f"{archive} exists already. Choose another name.")
    # The draft is closed to other accounts, and gets its name only when it is whole.
    with django_ready(), _outages_explained(), scratch.folder(archive.parent) as folder:
        _require_tables()
        draft, dump = folder / "draft", folder / DUMP
        draft.touch(mode=0o600)
        copies = _dump_with_its_files(dump, folder)
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as contents:
                contents.write(dump, DUMP, zipfile.ZIP_STORED)
                dump.unlink()
                for name, copy in copies.items():
                    contents.write(copy, FILES + name)
                    copy.unlink()
            os.fsync(file)
        draft.rename(archive)
    click.echo(f"Wrote the database and {len(copies):,} files to {archive}")


def _dump_with_its_files(dump: Path, folder: Path) -> dict[str, Path]:
    """Dump the database at a moment of which every file could be copied into `folder`.

    Shortlist goes on deleting files meanwhile. If one is gone, a later moment is tried, for which
    only the files that are new since then have to be copied. Returns the copies by their names.
    """
    from shortlist.platform.storage.named import named_files

    copies: dict[str, Path] = {}
    gone: set[str] = set()
    for _ in range(MOST_MOMENTS):
        with _snapshot() as snapshot:
            named = named_files()
            # These were gone before this moment began, so no deletion explains it.
            if lost := gone & named.keys():
                raise click.ClickException(
                    f"No backup was written, as it would not be whole. {_missing(lost, named)}\n"
                    "Check that SHORTLIST_HOME and SHORTLIST_S3_BUCKET are those of the server. If "
                    "they are, put the files back, or delete what they belong to."
                )
            for name in sorted(named.keys() - copies.keys()):
                try:
                    copies[name] = _copy(name, folder / str(len(copies)))
                except FileNotFoundError:
                    gone.add(name)
            if gone.isdisjoint(named):
                options = "--format=custom", f"--snapshot={snapshot}", f"--file={dump}"
                _run_postgres_tool("pg_dump", *options)
                return {name: copies[name] for name in sorted(named)}
    raise click.ClickException(
        f"No backup was written: {MOST_MOMENTS} times, a file was deleted before it could be "
        "copied. Try again when fewer uploads, erasures and experiments are under way."
    )


@contextmanager
def _snapshot() -> Iterator[str]:
    """Within it the database stands still, also for a `pg_dump` that is given its name."""
    from django.db import connection, transaction

    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        cursor.execute("SELECT pg_export_snapshot()")
        yield cursor.fetchone()[0]


def _copy(name: str, copy: Path) -> Path:
    from django.core.files.storage import default_storage

    with default_storage.open(name) as source, copy.open("wb") as target:
        shutil.copyfileobj(source, target)
    return copy


def _missing(names: set[str], named: dict[str, str]) -> str:
    lines = [f"\n  {name}, of {named[name]}" for name in sorted(names)[:MOST_LISTED]]
    more = f"\n  and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
    return f"The database names files that are missing:{''.join(lines)}{more}"


@click.command()
@click.argument("archive", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(archive: Path) -> None:
    """Fill an empty database and the file storage from ARCHIVE."""
    from django.core.files import File
    from django.core.files.storage import default_storage
    from django.db import connection

    with _open_backup(archive) as contents, django_ready(), _outages_explained():
        if connection.introspection.table_names():
            raise click.ClickException(
                "The database is in use, and restore never overwrites one. "
                "Set SHORTLIST_HOME to a new folder, or DATABASE_URL to an empty database."
            )
        names = {each.removeprefix(FILES) for each in contents.namelist() if each.startswith(FILES)}
        for name in sorted(names):
            default_storage.delete(name)  # Left by a restore that was interrupted.
            with contents.open(FILES + name) as source:
                default_storage.save(name, File(source))
        # The database goes last and in one transaction, so a failed restore can be repeated.
        with scratch.folder(home()) as folder:
            dump = contents.extract(DUMP, folder)
            _run_postgres_tool(
                "pg_restore", "--single-transaction", "--no-owner", "--no-privileges", dump
            )
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE")  # A dump holds no statistics for the query planner.
        from shortlist.platform.storage.named import named_files

        named = named_files()
    click.echo(f"Restored the database and {len(names):,} files from {archive}")
    if lost := named.keys() - names:
        click.echo(f"The archive was not whole. {_missing(lost, named)}", err=True)


@contextmanager
def _outages_explained() -> Iterator[None]:
    try:
        yield
    except WaitingError as outage:
        raise click.ClickException(f"{outage} Try again when it is back.") from outage


def _require_tables() -> None:
    from django.db import connection

    if not connection.introspection.table_names():
        raise click.ClickException(
            f"The database is empty (data folder: {home()}). Check SHORTLIST_HOME and DATABASE_URL."
        )


def _open_backup(archive: Path) -> zipfile.ZipFile:
    try:
        contents = zipfile.ZipFile(archive)
        if DUMP in contents.namelist() and contents.testzip() is None:
            return contents
    except (zipfile.BadZipFile, zlib.error):
        pass
    raise click.ClickException(f"{archive} is damaged, or was not written by `shortlist backup`.")


def _run_postgres_tool(program: str, *arguments: str) -> None:
    """Run a client program of the server's own major version against Django's database."""
    from django.db import connection
    from psycopg.conninfo import make_conninfo

    from shortlist.local.postgres import postgres_programs

    connection.ensure_connection()
    server = connection.connection.info
    result = subprocess.run(
        [
            postgres_programs(server.server_version // 10_000) / program,
            f"--dbname={make_conninfo(**server.get_parameters())}",
            *arguments,
        ],
        # Not on the command line, where every account could read it.
        env={**os.environ, "PGPASSWORD": server.password},
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode:
        raise click.ClickException(f"{program} failed: {result.stderr.strip()}")
