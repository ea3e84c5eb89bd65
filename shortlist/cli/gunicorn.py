"""Gunicorn's settings. GUNICORN_CMD_ARGS overrides them."""

worker_class = "gthread"
threads = 8
timeout = 120  # With threads this bounds a stalled process, not a long upload or export.
graceful_timeout = 8
loglevel = "warning"
control_socket_disable = True
