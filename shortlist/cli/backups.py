"""One zip file that holds the database and every stored file."""

import os
import shutil
import subprocess
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from shortlist import scratch
from shortlist.cli.database import django_ready
from shortlist.home import home
from shortlist.platform.work import WaitingError

DUMP = "database.dump"
FILES = "files/"


@click.command()
@click.argument("archive", type=click.Path(dir_okay=False, path_type=Path))
def backup(archive: Path) -> None:
    """Write the database and the stored files to ARCHIVE, a zip file. Shortlist may be running."""
    from django.core.files.storage import default_storage

    if archive.exists():
        raise click.ClickException(f"{archive} exists already. Choose another name.")
    # The draft is closed to other accounts, and gets its name only when it is whole.
    with django_ready(), _outages_explained(), scratch.folder(archive.parent) as folder:
        _require_tables()
        draft = folder / "draft"
        draft.touch(mode=0o600)
        dump = folder / DUMP
        # The database goes first: a file is stored before the row that names it.
        _run_postgres_tool("pg_dump", "--format=custom", f"--file={dump}")
        copied = 0
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as contents:
            contents.write(dump, DUMP, zipfile.ZIP_STORED)
            for name in _stored_files():
                with (
                    suppress(FileNotFoundError),  # Imported or deleted since it was listed.
                    default_storage.open(name) as source,
                    contents.open(FILES + name, "w", force_zip64=True) as target,
                ):
                    shutil.copyfileobj(source, target)
                    copied += 1
        draft.rename(archive)
    click.echo(f"Wrote the database and {copied:,} files to {archive}")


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
        members = [member for member in contents.namelist() if member.startswith(FILES)]
        for member in members:
            name = member.removeprefix(FILES)
            default_storage.delete(name)  # Left by a restore that was interrupted.
            with contents.open(member) as source:
                default_storage.save(name, File(source))
        # The database goes last and in one transaction, so a failed restore can be repeated.
        with scratch.folder(home()) as folder:
            dump = contents.extract(DUMP, folder)
            _run_postgres_tool(
                "pg_restore", "--single-transaction", "--no-owner", "--no-privileges", dump
            )
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE")  # A dump holds no statistics for the query planner.
    click.echo(f"Restored the database and {len(members):,} files from {archive}")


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


def _stored_files(folder: str = "") -> Iterator[str]:
    from django.core.files.storage import default_storage

    try:
        folders, files = default_storage.listdir(folder)
    except FileNotFoundError:  # Nothing has been stored yet.
        return
    yield from (folder + name for name in files)
    for name in folders:
        yield from _stored_files(f"{folder}{name}/")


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
