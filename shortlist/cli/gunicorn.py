"""Gunicorn's settings. GUNICORN_CMD_ARGS overrides them."""

import resource

worker_class = "shortlist.web_server.Worker"
threads = 500  # One for each client, started when needed. platform/lanes.py limits their work.
timeout = 120  # With threads this bounds a stalled process, not a long upload or export.
graceful_timeout = 8
sendfile = False  # It would wait for a stalled client without a limit.
loglevel = "warning"
control_socket_disable = True


def on_starting(server: object) -> None:
    """A client takes a socket and up to three files, and the usual limit is 1,024 or less."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 8 * threads if most == resource.RLIM_INFINITY else min(8 * threads, most)
    if allowed != resource.RLIM_INFINITY and allowed < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
