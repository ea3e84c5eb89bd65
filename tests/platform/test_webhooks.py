import hashlib
import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from shortlist.platform import webhooks
from shortlist.platform.errors import InputError
from tests.fixtures import import_rows, sample, skip_waits, work_off


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append(
                (self.headers, self.rfile.read(int(self.headers["Content-Length"])))
            )
            self.send_response(server.statuses.pop(0) if server.statuses else 500)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.statuses = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def webhook(team, project, receiver):
    webhooks.allow_origin(team["staff"], receiver.url)
    return webhooks.add_webhook(team["owner"], project, f"{receiver.url}/hook")


def retry_for_long():
    for _ in range(12):
        skip_waits()
        work_off()


def test_a_finished_job_is_reported_signed_and_retried(owner, project, webhook, receiver):
    receiver.statuses += [503, 307, 204]
    dataset = import_rows(owner, project, sample("new"))
    assert len(receiver.received) == 1
    retry_for_long()
    assert len(receiver.received) == 3
    headers, body = receiver.received[-1]
    assert json.loads(body) == {
        "event": "dataset.succeeded",
        "project": project.pk,
        "id": dataset.pk,
        "status": "succeeded",
    }
    signed = f"{headers['Shortlist-Timestamp']}.".encode() + body
    assert (
        headers["Shortlist-Signature"]
        == "sha256=" + hmac.new(webhook.secret.encode(), signed, hashlib.sha256).hexdigest()
    )
    assert webhook.deliveries.get().status == "succeeded"


def test_retries_end(owner, project, webhook, receiver):
    import_rows(owner, project, sample("new"))
    retry_for_long()
    assert (len(receiver.received), webhook.deliveries.get().status) == (8, "failed")


def test_only_allowed_origins_can_be_named(owner, project, webhook, receiver):
    for url in (
        f"{receiver.url}@example.org/",
        f"{receiver.url}0/",
        "file:///etc/passwd",
        "http://",
    ):
        with pytest.raises(InputError):
            webhooks.add_webhook(owner, project, url)
