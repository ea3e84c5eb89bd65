"""Shortlist as an operator and a program see it: real processes, the command line and REST."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
import time
from importlib.resources import files
from pathlib import Path

import httpx
import psutil

from shortlist.local.processes import Service, free_port
from tests.empty_database import copy_empty_database

SHORTLIST = Path(sys.executable).with_name("shortlist")
# Also the promise: a small job finishes within two minutes of a service's return.
PATIENCE_SECONDS = 120


def until(condition, what):
    """The first true value of `condition()`."""
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.1
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(pause)
        pause = min(1.2 * pause, 0.4)  # Asking takes processor time from the work.
    return value


def shortlist(*arguments, environment, stdin=""):
    return subprocess.run(
        [SHORTLIST, *map(str, arguments)],
        env={**os.environ, **environment},
        input=stdin,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
        check=False,
    )


def new_token(environment):
    result = shortlist("token", "admin", environment=environment)
    assert result.returncode == 0, result.stderr
    return result.stdout.removesuffix("\n")


def sample(name, count):
    """The first rows of one of the sample's files."""
    with (files("shortlist") / "sample" / name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))[:count]


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Up:
    """`shortlist up` in a data folder of its own. It can be stopped and started again.

    A folder without a database gets a copy of an empty one, unless this is to be a `first_start`.
    """

    def __init__(self, folder, *arguments, first_start=False, **environment):
        self.home = folder / "home"
        self.first_start = first_start
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {
            "SHORTLIST_HOME": str(self.home),
            "SHORTLIST_ENCODER": "none",
            "SHORTLIST_LEASE_SECONDS": "3",
            **environment,
        }
        self.service = Service(
            "up",
            [SHORTLIST, "up", f"--port={self.port}", *arguments],
            folder,
            is_ready=lambda: "Press Ctrl-C" in self.output(),
            prepare=lambda: self.service.log.unlink(missing_ok=True),
            environment=self.environment,
            stop_signal=signal.SIGINT,
            stop_seconds=PATIENCE_SECONDS,
        )

    def __enter__(self):
        if not (self.first_start or (self.home / "postgres").exists()):
            copy_empty_database(self.home)
        self.service.__enter__()
        return self

    def __exit__(self, *exception):
        self.service.stop()

    def output(self):
        return self.service.log.read_text()

    def run(self, *arguments, stdin=""):
        """Another `shortlist` command, as from a second terminal."""
        return shortlist(*arguments, environment=self.environment, stdin=stdin)

    def api(self):
        return Api(self.url, new_token(self.environment))

    def processes(self, name=None):
        """One of its services, or `up` itself, followed by all descendants."""
        if name is None:
            leader = psutil.Process(self.service.process.pid)
        else:
            leader = psutil.Process(int((self.home / f"run/{name}.pid").read_text().split()[0]))
        return [leader, *leader.children(recursive=True)]


class Api:
    """Work is named by its path, such as `runs/3/`."""

    def __init__(self, url, token):
        self.token = token
        self.http = httpx.Client(
            base_url=f"{url}/api/v1/",
            headers={"Authorization": f"Bearer {token}", "Connection": "close"},
            timeout=PATIENCE_SECONDS,
            trust_env=False,
        )

    def get(self, path):
        response = self.http.get(path)
        assert response.is_success, response.text
        return response.json()

    def post(self, path, **body):
        response = self.http.post(path, json=body)
        assert response.is_success, response.text
        return response.json()

    def project(self, name):
        return f"projects/{self.post('projects/', name=name)['id']}/"

    def send_file(self, project, rows):
        content = io.StringIO()
        writer = csv.DictWriter(content, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
        return self.http.post(
            f"{project}datasets/",
            data={"text_columns": "text", "label_column": "label" if "label" in rows[0] else ""},
            files={"file": ("tickets.csv", content.getvalue().encode())},
        )

    def upload(self, project, rows):
        response = self.send_file(project, rows)
        assert response.status_code == 202, response.text
        return f"datasets/{response.json()['id']}/"

    def train(self, project, dataset, **options):
        model = self.post(f"{project}models/", dataset=id_of(dataset), **options)
        return f"models/{model['id']}/"

    def run(self, project, model, dataset):
        run = self.post(f"{project}runs/", model=id_of(model), dataset=id_of(dataset))
        return f"runs/{run['id']}/"

    def wait(self, work, status="succeeded"):
        """The work, once it has this status. Ending with another is a failure."""

        def reached():
            state = self.get(work)
            assert state["status"] in {status, "queued", "running", "waiting"}, state
            return state if state["status"] == status else None

        return until(reached, f"{work} to be {status}")

    def finish(self, work):
        self.wait(work)
        return work

    def export(self, run):
        response = self.http.get(f"{self.finish(run)}export.jsonl")
        assert response.is_success, response.text
        return [json.loads(line) for line in response.text.splitlines()]


def id_of(work):
    return int(work.split("/")[1])
