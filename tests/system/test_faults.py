"""Real faults, each while an import, a training and both halves of a run are in mid-step.

Nothing here depends on timing. Triggers hold each CPU step inside the transaction that stores its
result, and the stand-in LLM holds its reply, until the fault has struck.
"""

import signal
from collections import Counter
from dataclasses import dataclass

import psycopg
import pytest
from redis import Redis

from shortlist.home import private_database_url, private_redis_url
from shortlist.local.postgres import accepts_connections
from tests.stand_in import STAND_IN_LLM
from tests.system.conftest import ANSWERS_BEFORE_HOLDING
from tests.system.stack import Api, Up, id_of, is_alive, sample, until

TRAIN, TEST, NEW = sample("train.csv", 240), sample("test.csv", 40), sample("new.csv", 20)
GATE = 7
TRIGGERS = f"""
    CREATE FUNCTION wait_at_gate() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN PERFORM pg_advisory_xact_lock_shared({GATE}); RETURN NULL; END $$;
    CREATE TRIGGER gate AFTER INSERT ON platform_row EXECUTE FUNCTION wait_at_gate();
    CREATE TRIGGER gate AFTER UPDATE OF file ON platform_model EXECUTE FUNCTION wait_at_gate();
    CREATE TRIGGER gate AFTER INSERT ON platform_prediction EXECUTE FUNCTION wait_at_gate();
"""
HELD = (
    f"SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = {GATE} AND NOT granted"
)


@dataclass
class Project:
    """A project of its own for each scenario, since a project remembers the LLM's answers."""

    api: Api
    path: str

    def __post_init__(self):
        self.train_data, self.test_data, self.new_data = (
            self.api.finish(self.api.upload(self.path, rows)) for rows in (TRAIN, TEST, NEW)
        )
        self.model = self.api.finish(self.train())

    def train(self):
        return self.api.train(self.path, self.train_data, preset="cicle", llm=STAND_IN_LLM)

    def run(self, dataset, model=None):
        return self.api.run(self.path, model or self.model, dataset)


@pytest.fixture(scope="module")
def up(tmp_path_factory, llm):
    folder = tmp_path_factory.mktemp("faults")
    settings = {"OLLAMA_HOST": llm.url, "SHORTLIST_LLM_TIMEOUT_SECONDS": "5"}
    with Up(folder, "--cpu-workers=3", **settings) as running:
        with connect(running) as database:
            database.execute(TRIGGERS)
        yield running


@pytest.fixture(scope="module")
def client(up):
    return up.api()


@pytest.fixture
def fresh(client, llm, request):
    llm.fault = None
    return Project(client, client.project(request.node.name))


@pytest.fixture(scope="module")
def undisturbed(client):
    project = Project(client, client.project("undisturbed"))
    test, new = (client.export(project.run(data)) for data in (project.test_data, project.new_data))
    assert [record["id"] for record in test + new] == [row["id"] for row in TEST + NEW]
    assert sum(record["decided_by"] == "llm" for record in test) > 2 * ANSWERS_BEFORE_HOLDING
    return {"test": test, "new": new}


def connect(up):
    return psycopg.connect(private_database_url(up.home), autocommit=True)


def kill(processes):
    for process in processes:
        process.kill()


def kill_worker_children(up):
    """As the kernel does when memory runs out."""
    kill(up.processes("cpu-worker")[1:])


def kill_workers(up):
    kill(up.processes("cpu-worker") + up.processes("llm-worker"))


def flush_redis(up):
    with Redis.from_url(private_redis_url(up.home)) as redis:
        redis.flushall()


def restart_redis(up):
    kill(up.processes("redis"))


def restart_postgres(up):
    server = up.processes("postgres")[0]
    server.send_signal(signal.SIGQUIT)  # No checkpoint, so it has to recover as after a crash.
    until(lambda: not is_alive(server), "PostgreSQL to stop")
    until(lambda: accepts_connections(private_database_url(up.home)), "PostgreSQL to return")


def kill_and_restart_up(up):
    everything = up.processes()
    everything[0].kill()
    up.service.start()
    up.service.wait_until_ready()
    until(lambda: not any(map(is_alive, everything)), "the orphans to go")


@pytest.mark.parametrize(
    "fault",
    [
        kill_worker_children,
        kill_workers,
        flush_redis,
        restart_redis,
        restart_postgres,
        kill_and_restart_up,
    ],
)
def test_work_in_mid_step_finishes_as_if_nothing_had_happened(
    fault, up, client, llm, undisturbed, fresh
):
    with llm.held(), connect(up) as gatekeeper:
        asking = fresh.run(fresh.test_data)
        until(llm.holding.is_set, "the run to reach the LLM")
        gatekeeper.execute("SELECT pg_advisory_lock(%s)", [GATE])
        classifying = fresh.run(fresh.new_data)
        importing = client.upload(fresh.path, TEST)
        training = fresh.train()
        until(lambda: gatekeeper.execute(HELD).fetchone() == (3,), "three steps to reach the gate")
        fault(up)

    assert client.export(asking) == undisturbed["test"]
    assert client.export(classifying) == undisturbed["new"]
    assert client.wait(importing)["rows"] == len(TEST)
    retrained = client.export(fresh.run(importing, client.finish(training)))
    assert retrained == [row | {"model": "Model 2"} for row in undisturbed["test"]]
    with connect(up) as database:
        for run, rows in ((asking, TEST), (classifying, NEW)):
            stored = "SELECT count(*) FROM platform_prediction WHERE run_id = %s"
            assert database.execute(stored, [id_of(run)]).fetchone() == (len(rows),)
            assert client.get(run)["done"] == len(rows)


def test_a_run_waits_out_every_kind_of_ollama_outage(client, llm, undisturbed, fresh):
    with llm.held():
        run = fresh.run(fresh.test_data)
        until(llm.holding.is_set, "the run to reach the LLM")
        llm.fault = "404"

    def waits_because(reason):
        state = client.get(run)
        assert state["status"] in {"running", "waiting"}, state
        return state["status"] == "waiting" and reason in state["error"]

    for fault, reason in {
        "404": "404",
        "500": "500",
        "503": "503",
        "malformed": "malformed",
        "hang": "in time",
    }.items():
        llm.fault = fault
        until(lambda reason=reason: waits_because(reason), f"the run to report {fault}")
    llm.stop()
    training = fresh.train()
    until(lambda: waits_because("cannot be reached"), "the run to report a dead server")
    assert "cannot be reached" in client.wait(training, "waiting")["error"]
    llm.fault = None
    llm.start()

    assert client.export(run) == undisturbed["test"]
    assert client.wait(training)["error"] == ""


def test_cancel_keeps_what_is_done_and_resume_repeats_no_call(client, llm, undisturbed, fresh):
    earlier = len(llm.answered)
    with llm.held():
        run = fresh.run(fresh.test_data)
        until(llm.holding.is_set, "the run to reach the LLM")
        until(lambda: client.get(run)["llm_calls"] == ANSWERS_BEFORE_HOLDING, "the first answers")
        assert client.post(f"{run}cancel/")["status"] == "cancelled"
    until(lambda: llm.in_flight == 0, "the held reply to be sent")

    cancelled = client.get(run)
    assert cancelled["status"] == "cancelled"
    assert ANSWERS_BEFORE_HOLDING <= cancelled["done"] < len(TEST)
    client.post(f"{run}resume/")

    assert client.export(run) == undisturbed["test"]
    asked = Counter(chat.text for chat in llm.answered[earlier:])
    assert asked == Counter(r["text"] for r in undisturbed["test"] if r["decided_by"] == "llm")


def test_after_all_that_the_logs_hold_no_text_and_no_token(up, client, undisturbed):
    logs = up.output() + "".join(log.read_text() for log in (up.home / "logs").iterdir())

    assert "ready to accept connections" in logs
    assert [row["text"] for row in TRAIN + TEST + NEW if row["text"] in logs] == []
    assert client.token not in logs
