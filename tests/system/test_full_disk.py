"""A disk that really is full: a small file system under the whole data folder."""

import errno
import subprocess

import pytest

from tests.system.stack import Up, sample


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "home"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=160m,mode=700", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("Mounting a small file system needs root on Linux")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(path, leaving=0):
    with path.open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(2**20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        file.truncate(file.tell() - leaving)


def test_a_full_disk_is_named_and_harms_nothing(small_disk):
    ballast = small_disk / "ballast"
    many = [{"text": f"{row['text']} ({n})"} for n in range(9) for row in sample("train.csv", 1000)]
    with Up(small_disk.parent, "--cpu-workers=1") as up:
        api = up.api()
        project = api.project("Tickets")
        data = api.finish(api.upload(project, sample("train.csv", 240)))
        large = api.finish(api.upload(project, many))
        model = api.finish(api.train(project, data, preset="cicle"))
        # PostgreSQL stops if it cannot begin the next file of its log, so it begins one now.
        switch = "import django.db as d; d.connection.cursor().execute('SELECT pg_switch_wal()')"
        up.run("manage", "shell", "-c", switch).check_returncode()
        earlier_run = api.run(project, model, data)
        before = api.export(earlier_run)

        fill(ballast)
        upload = api.send_file(project, many)
        assert upload.status_code == 507
        assert "disk is full" in upload.json()["error"]
        training = api.train(project, data, preset="cicle")
        assert "disk is full" in api.wait(training, "failed")["error"]
        run = api.run(project, model, large)
        assert "disk is full" in api.wait(run, "failed")["error"]

        # Room for the file, but not for its rows.
        ballast.unlink()
        fill(ballast, leaving=2**20)
        importing = api.upload(project, many)
        assert "disk is full" in api.wait(importing, "failed")["error"]
        assert api.export(earlier_run) == before

        ballast.unlink()
        for work in (training, run, importing):
            api.post(f"{work}resume/")
        assert api.wait(importing)["rows"] == len(many)
        assert [record["text"] for record in api.export(run)] == [row["text"] for row in many]
        retrained = api.export(api.run(project, api.finish(training), data))
        assert retrained == [row | {"model": "Model 2"} for row in before]
