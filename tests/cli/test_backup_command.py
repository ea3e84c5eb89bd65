"""A backup beside work that deletes files. tests/system restores one into a real server."""

import re
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
from click.testing import CliRunner
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection, connections

from shortlist.cli import backups
from shortlist.local.postgres import postgres_programs
from shortlist.platform.datasets import datasets
from shortlist.platform.erasing import deletion, erasures
from shortlist.platform.models import Trail
from shortlist.platform.projects import projects
from shortlist.platform.storage import Guarded
from tests.fixtures import csv_file, finish, sample
from tests.platform.test_storage import store  # noqa: F401 (a fixture)


@pytest.fixture(params=["folder", "bucket"])
def storage(request, platform):
    return request.getfixturevalue("store") if request.param == "bucket" else None


@pytest.fixture
def archive(tmp_path, monkeypatch):
    monkeypatch.setattr(backups, "django_ready", nullcontext)
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups/backup.zip"


def back_up(archive):
    return CliRunner().invoke(backups.backup, [str(archive)])


@pytest.fixture
def meanwhile(monkeypatch):
    """Gives a function that has a server act just before the backup opens a certain file."""
    opening, acts = Guarded.open, {}

    def open_late(storage, name, mode="rb"):
        if name in acts:
            with ThreadPoolExecutor(1) as thread:  # A thread has a connection of its own.
                thread.submit(acts.pop(name)).result()
                thread.submit(connections.close_all)
        return opening(storage, name, mode)

    monkeypatch.setattr(Guarded, "open", open_late)
    return acts.__setitem__


def files_of(archive):
    """Returns the files that the archive holds, once it has checked that its dump names those."""
    with zipfile.ZipFile(archive) as contents:
        held = {name.removeprefix("files/") for name in contents.namelist()} - {"database.dump"}
        dump = contents.read("database.dump")
    command = [postgres_programs(connection.pg_version // 10_000) / "pg_restore", "--file=-"]
    rows = subprocess.run(command, input=dump, capture_output=True, check=True).stdout.decode()
    assert set(re.findall(r"projects/\d+/\w+/[\w.]+", rows)) == held
    return held


def test_a_backup_that_overlaps_an_erasure_holds_the_refitted_model(
    storage, owner, project, model, archive, meanwhile
):
    projects.promote(owner, model)
    search = erasures.search_for(owner, project, column="id", values=[sample("train")[0]["id"]])
    before = model.file.name
    meanwhile(before, lambda: finish(erasures.create_erasure(owner, search)))
    assert back_up(archive).exit_code == 0
    model.refresh_from_db()
    assert files_of(archive) == {model.file.name} != {before}


def test_what_is_deleted_during_a_backup_is_left_out_with_its_file(
    storage, owner, project, model, archive, meanwhile
):
    """The upload's file is copied, although the dump that is made in the end no longer names it."""
    upload = datasets.upload_dataset(owner, project, csv_file(sample("new")), {})
    meanwhile(model.file.name, lambda: (finish(upload), deletion.delete_model(owner, model)))
    assert back_up(archive).exit_code == 0
    assert files_of(archive) == set()


def test_the_dump_is_of_the_moment_whose_files_were_copied(
    owner, project, model, archive, meanwhile
):
    refit = default_storage.save(f"projects/{project.pk}/models/refit.npz", ContentFile(b"arrays"))
    erasure = project.erasures.create(status="failed")
    Trail.objects.create(erasure=erasure, fits={model.file.name: [{"file": refit}]})
    file = csv_file(sample("new"))
    meanwhile(refit, lambda: datasets.upload_dataset(owner, project, file, {}))
    assert back_up(archive).exit_code == 0
    assert files_of(archive) == {model.file.name, refit}


def test_a_lost_file_fails_the_backup_and_leaves_nothing(storage, model, archive):
    default_storage.delete(model.file.name)
    result = back_up(archive)
    assert result.exit_code == 1
    assert f"{model.file.name}, of the model with the id {model.pk}" in result.output
    assert list(archive.parent.iterdir()) == []


def test_an_outage_of_the_bucket_fails_the_backup_and_leaves_nothing(store, model, archive):  # noqa: F811
    store.fault = "breaks off"
    result = back_up(archive)
    assert (result.exit_code, "out of reach" in result.output) == (1, True)
    assert list(archive.parent.iterdir()) == []
