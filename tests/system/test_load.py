"""Stalled clients, slow calls and long trainings leave the rest of the site at work."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import psutil
import psycopg
import pytest

from shortlist.home import private_database_url
from shortlist.local.processes import Service, answers, free_port
from shortlist.platform.locks import DECISIONS
from tests.stand_in import STAND_IN_LLM
from tests.system.stack import SHORTLIST, Up, id_of, sample, until

# More than the sockets' buffers hold, so that a download which nobody reads does stall.
LARGE = [{"text": f"{number} {'word ' * 200}"} for number in range(10_000)]
MOST_WEB_CONNECTIONS = 26


@pytest.fixture(scope="module")
def up(tmp_path_factory, llm):
    folder = tmp_path_factory.mktemp("load")
    (folder / "tmp").mkdir()
    settings = {
        "OLLAMA_HOST": llm.url,
        "SHORTLIST_CLASSIFY_DEADLINE_SECONDS": "600",
        "SHORTLIST_CLIENT_TIMEOUT_SECONDS": "600",
        "TMPDIR": str(folder / "tmp"),
    }
    with Up(folder, "--cpu-workers=2", **settings) as running:
        yield running


@pytest.fixture(scope="module")
def api(up):
    return up.api()


@pytest.fixture(scope="module")
def project(api):
    return api.project("Tickets")


@pytest.fixture(scope="module")
def large(api, project):
    return api.finish(api.upload(project, LARGE))


@pytest.fixture(scope="module")
def labelled(api, project):
    return api.finish(api.upload(project, sample("train.csv", 120)))


def database(up):
    return psycopg.connect(private_database_url(up.home), autocommit=True)


def send(port, start):
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.settimeout(120)
    client.connect(("127.0.0.1", port))
    client.sendall(start.encode())
    return client


def head(api, call, *headers):
    method, path = call.split()
    lines = [f"{method} /api/v1/{path} HTTP/1.1", "Host: localhost", *headers]
    return "\r\n".join([*lines, f"Authorization: Bearer {api.token}", "", ""])


def upload_start(api, project, length):
    form = "Content-Type: multipart/form-data; boundary=b"
    part = '--b\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\ntext\n'
    return head(api, f"POST {project}datasets/", form, f"Content-Length: {length}") + part


def stalls(api, project, large):
    json = ("Content-Type: application/json", "Content-Length: 9000")
    return [
        "GET / HTTP/1.1\r\nHost: loc",
        head(api, "POST projects/", *json) + '{"name": "',
        upload_start(api, project, 10**8) + "a\n" * 200_000,
        head(api, f"GET {large}export.jsonl"),
    ]


def assert_site_answers(up, api):
    for path in ("healthz", "", "static/admin/css/base.css"):
        page = httpx.get(f"{up.url}/{path}", follow_redirects=True, timeout=60, trust_env=False)
        assert page.status_code == 200
    assert api.get("me/")["username"] == "admin"
    # The database's are the web server's only Unix sockets, bar one or two to Redis.
    assert len(up.processes("web")[1].net_connections("unix")) <= MOST_WEB_CONNECTIONS


def test_pages_answer_beside_a_hundred_stalled_clients(up, api, project, large):
    with ExitStack() as stack:
        clients = [stack.enter_context(send(up.port, s)) for s in stalls(api, project, large) * 25]
        for download in clients[3::4]:
            assert download.recv(12) == b"HTTP/1.1 200"
        assert_site_answers(up, api)
        assert len(api.http.get(f"{large}export.csv").text.splitlines()) == len(LARGE) + 1
        assert [path for path in (up.home.parent / "tmp").rglob("*") if path.is_file()] == []
    assert_site_answers(up, api)
    assert api.get(f"{project}datasets/")["results"][0]["id"] == id_of(large)


def test_people_who_wait_for_one_project_hold_up_nobody_else(up, api, project, labelled):
    run = api.finish(api.run(project, api.finish(api.train(project, labelled)), labelled))
    other = api.project("Another")
    with ThreadPoolExecutor(20) as pool, database(up) as connection:
        connection.execute("SELECT pg_advisory_lock(%s, %s)", [DECISIONS, id_of(project)])
        reviewers = [pool.submit(api.post, f"{run}next/") for _ in range(20)]
        waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
        until(lambda: connection.execute(waiting).fetchone()[0] >= 2, "the reviewers to wait")

        assert_site_answers(up, api)
        assert api.post(f"{other}labels/", name="Late")["name"] == "Late"
        assert api.get(run)["status"] == "succeeded"
        assert not any(each.done() for each in reviewers)
    assert all("prediction" in each.result() for each in reviewers)


def test_clients_that_stall_or_trickle_are_dropped(up, api, project, large, tmp_path):
    port = free_port()
    web = Service(
        "web",
        [SHORTLIST, "web", f"--port={port}", "--processes=1"],
        tmp_path,
        is_ready=lambda: answers(f"http://127.0.0.1:{port}/healthz"),
        environment=up.environment | {"SHORTLIST_CLIENT_TIMEOUT_SECONDS": "1"},
    )
    with web, ExitStack() as stack:
        [server] = psutil.Process(web.process.pid).children()
        starts = stalls(api, project, large)
        *_, download = [stack.enter_context(send(port, start)) for start in starts]
        trickling = [stack.enter_context(send(port, start)) for start in starts[:3]]
        assert download.recv(12) == b"HTTP/1.1 200"

        def are_dropped():
            for client in trickling:
                with suppress(OSError):
                    client.send(b"a")
            return [each.status for each in server.net_connections("tcp")] == ["LISTEN"]

        until(are_dropped, "the clients to be dropped")
    assert "Traceback" not in web.log.read_text()


def test_a_body_that_is_too_large_is_refused_unread(up, api, project):
    with send(up.port, upload_start(api, project, 2**31)) as client:
        assert client.recv(12) == b"HTTP/1.1 413"


def test_a_download_that_breaks_off_fails_at_the_client(api, project):
    dataset = api.finish(api.upload(project, LARGE * 2))
    with api.http.stream("GET", f"{dataset}export.csv") as download:
        assert api.http.delete(dataset).status_code == 204
        with pytest.raises(httpx.TransportError):
            download.read()


def test_pages_and_other_models_answer_beside_calls_that_wait_for_the_llm(
    up, api, llm, project, labelled
):
    asking = api.finish(api.train(project, labelled, preset="cicle", llm=STAND_IN_LLM))
    alone = api.finish(api.train(project, labelled, preset="cicle", llm=""))
    texts = [row["text"] for row in sample("test.csv", 12)]
    server = up.processes("web")[1]
    with ThreadPoolExecutor(40) as threads, llm.held():
        calls = [threads.submit(api.post, f"{asking}classify/", texts=texts) for _ in range(40)]
        until(llm.holding.is_set, "the LLM to hold its answer")
        until(lambda: len(server.net_connections("tcp")) > 40, "every call to arrive")
        assert_site_answers(up, api)
        assert len(api.post(f"{alone}classify/", texts=texts)["predictions"]) == 12
        assert not any(call.done() for call in calls)
    routes = {each["decided_by"] for call in calls for each in call.result()["predictions"]}
    assert routes - {"base"} == {"llm"}
    assert llm.peak_in_flight == 1


def test_trainings_leave_a_worker_to_imports_and_say_what_they_wait_for(up, api, project, labelled):
    with database(up) as holder:
        # A training stops here, when it stores its result.
        holder.execute("""
            CREATE FUNCTION wait_at_gate() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN NULL; END $$;
            CREATE TRIGGER gate AFTER UPDATE OF file ON platform_model
            EXECUTE FUNCTION wait_at_gate();
        """)
        holder.execute("SELECT pg_advisory_lock(7)")
        models = [api.train(project, labelled, preset="cicle", llm="") for _ in range(2)]
        api.finish(api.upload(api.project("Another"), sample("new.csv", 20)))
        until(
            lambda: any("busy with 1 training." in api.get(model)["stage"] for model in models),
            "a training to say what it waits for",
        )
    for model in models:
        api.finish(model)
