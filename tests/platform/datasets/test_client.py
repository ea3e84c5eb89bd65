import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import click
import pytest

from shortlist.cli.client import connect


@pytest.mark.parametrize(
    ("status", "advice"), [(403, "--server"), (404, "--server"), (503, "soon")]
)
def test_a_server_that_refuses_is_not_said_to_be_stopped(status, advice):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with (
            pytest.raises(click.ClickException, match=f"answered {status}.*{advice}") as refusal,
            connect(f"http://127.0.0.1:{server.server_port}"),
        ):
            pass
    assert "shortlist up" not in refusal.value.message
