"""What a Celery worker runs. Nothing else imports this module."""

import logging
import threading
import time
from importlib import import_module
from typing import Any

from celery import signals
from django.conf import settings
from django.db import close_old_connections

from shortlist.imports import kept_for_life, set_up_django
from shortlist.jobs.broker import TASK, app, wake

logger = logging.getLogger(__name__)
TICK_SECONDS = 2

set_up_django()
with kept_for_life():
    from shortlist.jobs import worker


@app.task(name=TASK)
def work(queue: str) -> None:
    close_old_connections()
    if worker.work_once(queue):
        wake(queue)


@signals.celeryd_after_setup.connect
def import_classifiers(**_: Any) -> None:
    """Once and before the fork, or each process would spend its first seconds of a run on it."""
    if "cpu" in app.amqp.queues.consume_from:
        with kept_for_life():
            import_module("shortlist.classifiers.training.fields")
            if settings.ENCODER != "none":
                import_module("shortlist.classifiers.encoders.opening")


@signals.worker_ready.connect
def start_ticking(**_: Any) -> None:
    """Each worker wakes its own queues, so nothing depends on a scheduler or on an old message."""

    def tick() -> None:
        while True:
            for queue in app.amqp.queues.consume_from:
                try:
                    wake(queue)
                except Exception:
                    logger.exception("Could not wake the %s queue", queue)
            time.sleep(TICK_SECONDS)

    threading.Thread(target=tick, name="tick", daemon=True).start()


@signals.setup_logging.connect
def keep_django_logging(**_: Any) -> None:
    """While this signal has a receiver, Celery leaves the LOGGING setting in force."""
