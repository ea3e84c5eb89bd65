import stat
import zipfile

from tests.system.stack import Api, Up, sample, shortlist


def test_a_backup_of_a_running_platform_is_restored_into_a_new_folder(tmp_path):
    archive = tmp_path / "backup.zip"
    (tmp_path / "old").mkdir()
    (tmp_path / "new").mkdir()
    with Up(tmp_path / "old", "--cpu-workers=1") as old:
        api = old.api()
        project = api.project("Tickets")
        data = api.finish(api.upload(project, sample("train.csv", 120)))
        model = api.finish(api.train(project, data, preset="cicle"))
        run = api.run(project, model, data)
        before = api.export(run)
        assert old.run("backup", archive).returncode == 0
        refusal = old.run("restore", archive)
    assert refusal.returncode == 1
    assert "never overwrites" in refusal.stderr
    assert stat.S_IMODE(archive.stat().st_mode) == 0o600

    new = Up(tmp_path / "new", "--cpu-workers=1")
    restored = new.run("restore", archive)

    assert restored.returncode == 0, restored.stderr
    with new:
        api = Api(new.url, api.token)
        assert api.export(run) == before
        # A new run needs the model's file, and ids that go on where the old ones ended.
        assert api.export(api.run(project, model, data)) == before


def test_a_damaged_archive_is_refused_before_a_database_is_made(tmp_path):
    archive = tmp_path / "backup.zip"
    with zipfile.ZipFile(archive, "w") as contents:
        contents.writestr("database.dump", "all of the rows")
    archive.write_bytes(archive.read_bytes().replace(b"all of", b"few of"))

    result = shortlist("restore", archive, environment={"SHORTLIST_HOME": str(tmp_path / "home")})

    assert result.returncode == 1
    assert "is damaged" in result.stderr
    assert not (tmp_path / "home/postgres").exists()
