"""Looking for words in every column of every table, and in every stored file."""

import io
import zipfile

import pytest
from django.core.files.storage import default_storage
from django.db import connection

from tests.platform.fields.tickets import Rest


@pytest.fixture
def rest(api, project, settings, tmp_path):
    """With a storage of its own: earlier tests have left files in the usual one."""
    backend = {"BACKEND": "shortlist.platform.storage.Folder", "OPTIONS": {"location": tmp_path}}
    settings.STORAGES = settings.STORAGES | {"default": backend}
    return Rest(api, project)


def erase(rest, **search):
    return rest.done(f"{rest.project}erasures/", "erasures", **search)["touched"]


def places_with(*words):
    """The names of tables, and "files"."""
    return {
        place
        for place, content in (*_tables(), *(("files", each) for each in _files("")))
        # NumPy keeps some strings in four bytes a letter.
        if any(word.lower().encode() in content.replace(b"\0", b"").lower() for word in words)
    }


def _tables():
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT t::text FROM {table} t")
            yield table.removeprefix("platform_"), "".join(row for (row,) in cursor).encode()


def _files(folder):
    folders, names = default_storage.listdir(folder)
    for name in folders:
        yield from _files(f"{folder}{name}/")
    for name in names:
        with default_storage.open(folder + name) as file:
            content = file.read()
        yield content
        if zipfile.is_zipfile(io.BytesIO(content)):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                yield from map(archive.read, archive.namelist())
