"""The private servers on their own: awkward folders, leftovers, and who may connect."""

import os
import signal
import stat
import sys

import psutil
import psycopg
import pytest

from shortlist.home import private_database_url, private_redis_url, secret_key
from shortlist.local import StartError
from shortlist.local.postgres import postgres
from shortlist.local.processes import Service
from shortlist.local.redis import answers_ping, redis

SLEEP = [sys.executable, "-c", "import time; time.sleep(120)"]


def test_servers_start_in_a_long_closed_folder_and_open_no_port(tmp_path):
    folder = tmp_path / "a name with spaces, commas & 100% of é" / ("deep" * 30)
    folder.mkdir(parents=True, mode=0o700)

    with postgres(folder) as database, redis(folder) as broker:
        with psycopg.connect(private_database_url(folder)) as connection:
            assert connection.execute("SELECT upper('é')").fetchone() == ("É",)
        assert answers_ping(private_redis_url(folder))
        assert psutil.Process(database.process.pid).uids().effective != 0
        for server in (database, broker):
            assert psutil.Process(server.process.pid).net_connections("inet") == []
        for socket in (folder / "postgres/.s.PGSQL.5432", folder / "redis/redis.sock"):
            assert stat.S_IMODE(socket.stat().st_mode) == 0o700
            assert stat.S_IMODE(socket.parent.stat().st_mode) == 0o700

    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_postgres_keeps_commits_through_a_kill_and_logs_no_texts(tmp_path):
    url = private_database_url(tmp_path)
    with postgres(tmp_path) as server, psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE TABLE notes (text text UNIQUE)")
        connection.execute("INSERT INTO notes VALUES ('a private remark')")
        with pytest.raises(psycopg.errors.UniqueViolation):
            connection.execute("INSERT INTO notes VALUES ('a private remark')")
        leader = psutil.Process(server.process.pid)
        for process in [leader, *leader.children()]:
            process.kill()
    assert (tmp_path / "postgres/postmaster.pid").exists()

    with postgres(tmp_path) as server, psycopg.connect(url) as connection:
        assert connection.execute("SELECT * FROM notes").fetchall() == [("a private remark",)]
    assert "duplicate key" in server.log.read_text()
    assert "private remark" not in server.log.read_text()


def test_a_leftover_of_an_earlier_start_is_stopped(tmp_path):
    with (
        Service("sleeper", SLEEP, tmp_path) as leftover,
        Service("sleeper", SLEEP, tmp_path) as new,
    ):
        assert leftover.process.poll() == -signal.SIGTERM
        assert new.is_running()


def test_a_stranger_with_the_recorded_process_id_is_left_alone(tmp_path):
    with Service("stranger", SLEEP, tmp_path) as stranger:
        (tmp_path / "run/sleeper.pid").write_text(f"{stranger.process.pid} 1700000000")
        with Service("sleeper", SLEEP, tmp_path):
            assert stranger.is_running()


def test_a_server_that_dies_while_starting_is_reported_with_its_log(tmp_path):
    command = [sys.executable, "-c", "raise SystemExit('no such setting')"]
    with (
        pytest.raises(StartError, match=r"(?s)broken stopped while starting.*no such setting"),
        Service("broken", command, tmp_path, is_ready=lambda: False),
    ):
        pass


def test_each_data_folder_has_its_own_lasting_secret(tmp_path, monkeypatch):
    keys = []
    for name in ("first", "second", "first"):
        monkeypatch.setitem(os.environ, "SHORTLIST_HOME", str(tmp_path / name))
        keys.append(secret_key())

    assert keys[0] == keys[2] != keys[1]
    assert stat.S_IMODE((tmp_path / "first").stat().st_mode) == 0o700
    assert stat.S_IMODE((tmp_path / "first/secret-key").stat().st_mode) == 0o600
