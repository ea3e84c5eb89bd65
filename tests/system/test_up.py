"""`shortlist up` from its first start to Ctrl-C, with the commands of a second terminal."""

import re
import socket

import httpx
import psutil
import pytest

from tests.services import TINY_LLM
from tests.system.stack import Up, is_alive, sample, shortlist, until


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    folder = tmp_path_factory.mktemp("up")
    with Up(folder, "--demo", f"--llm={TINY_LLM}", "--cpu-workers=1", first_start=True) as running:
        yield running


@pytest.fixture(scope="module")
def client(up):
    return up.api()


def signs_in(up, name, password):
    with httpx.Client(base_url=up.url, trust_env=False) as browser:
        page = browser.get("/", follow_redirects=True)
        form = {"username": name, "password": password}
        form["csrfmiddlewaretoken"] = browser.cookies["csrftoken"]
        return browser.post(page.url, data=form).is_redirect


def test_the_printed_address_and_password_let_admin_in(up):
    password = re.search(r"Password: +(\S+)", up.output())[1]

    assert f"running at {up.url}" in up.output()
    assert signs_in(up, "admin", password)
    assert not signs_in(up, "admin", password[::-1])


def test_the_demo_is_trained_and_evaluated_when_the_address_is_printed(client):
    [demo] = [p for p in client.get("projects/")["results"] if p["name"].startswith("Demo")]
    [raw] = [p for p in client.get("projects/")["results"] if p != demo]
    [labelling] = client.get(f"projects/{raw['id']}/labellings/")["results"]
    assert client.post(client.finish(f"labellings/{labelling['id']}/") + "next/", rows=3)["rows"]
    evaluation = client.get(f"projects/{demo['id']}/runs/")["results"][0]

    assert evaluation["status"] == "succeeded"
    assert evaluation["metrics"]["accuracy"] > 0.6  # Of twelve labels.


@pytest.mark.real_llm
def test_upload_train_run_and_export_through_a_real_ollama(client):
    train, test = sample("train.csv", 600), sample("test.csv", 8)
    project = client.project("Tickets")
    train_data, test_data = (client.finish(client.upload(project, rows)) for rows in (train, test))
    model = client.finish(client.train(project, train_data, preset="cicle", target_coverage=0.8))
    run = client.run(project, model, test_data)

    records = client.export(run)

    assert [record["text"] for record in records] == [row["text"] for row in test]
    assert {record["predicted_label"] for record in records} <= {row["label"] for row in train}
    unsure = [record for record in records if len(record["shortlist"]) > 1]
    assert 0 < len(unsure) < len(records)
    assert client.get(run)["llm_calls"] == len(unsure)
    for record in unsure:
        assert record["decided_by"] == "llm"
        assert record["predicted_label"] in record["shortlist"]


def test_only_loopback_is_listened_on(up):
    sockets = [s for process in up.processes() for s in process.net_connections("inet")]

    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_a_user_is_added_without_a_terminal_and_only_once(up):
    added, again = up.run("user", "add", "editor"), up.run("user", "add", "editor")

    assert signs_in(up, "editor", added.stdout.split()[-1])
    assert again.returncode == 1
    assert "already exists" in again.stderr


def test_a_token_for_an_unknown_user_prints_nothing(up):
    result = up.run("token", "unknown")

    assert (result.returncode, result.stdout) == (1, "")
    assert "shortlist user add unknown" in result.stderr


def test_a_second_up_in_the_same_folder_is_refused_and_disturbs_nothing(up):
    database = up.processes("postgres")[0]

    result = up.run("up", "--port=0")

    assert result.returncode == 1
    assert f"already running from {up.home}, at {up.url}" in result.stderr
    assert is_alive(database)


def test_a_port_in_use_is_refused_before_anything_starts(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = shortlist("up", "--port", port, environment={"SHORTLIST_HOME": str(tmp_path)})

    assert result.returncode == 1
    assert f"Cannot listen on 127.0.0.1:{port}" in result.stderr
    assert not (tmp_path / "postgres").exists()


def test_ctrl_c_stops_everything(up):
    everything = up.processes()

    up.service.stop()

    assert up.service.process.returncode == 0
    until(lambda: not any(map(is_alive, everything)), "every process to end")
    assert "database system is shut down" in (up.home / "logs/postgres.log").read_text()
    assert "Traceback" not in up.output()
