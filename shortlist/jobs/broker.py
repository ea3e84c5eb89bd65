"""The Celery app, and how workers are woken.

A message only says "look at this queue". The worker then claims the next job in PostgreSQL, so a
message that is lost, late or delivered twice changes nothing.
"""

import logging
import os
import warnings
from typing import Any
from urllib.parse import urlsplit

from celery import Celery
from django.conf import settings
from kombu.exceptions import OperationalError

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shortlist.settings")
# Django's checks would load the whole web app into every worker.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

logger = logging.getLogger(__name__)
MESSAGE_SECONDS = 30
TASK = "shortlist.work"

# Both are about risks that messages without content do not have: pickles, and a second delivery.
warnings.filterwarnings("ignore", "You're running the worker with superuser privileges")
warnings.filterwarnings("ignore", r"\s*In Celery 5.1 we introduced an optional breaking change")


def broker_settings(url: str) -> dict[str, Any]:
    """Given no TLS options, kombu accepts any certificate.

    Options in the address, such as `?ssl_ca_certs=FILE`, replace these; redis-py's own defaults,
    which are the same, then apply to the rest.
    """
    checks = {"ssl_cert_reqs": "required", "ssl_check_hostname": True}
    return {
        "broker_url": url.replace("unix://", "redis+socket://", 1),
        "broker_use_ssl": checks if urlsplit(url).scheme == "rediss" else False,
    }


app = Celery("shortlist")
app.conf.update(
    broker_settings(settings.REDIS_URL),
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_channel_error_retry=True,
    broker_transport_options={
        "socket_timeout": 10,
        "socket_connect_timeout": 2,
        # For publishers, which give up at once. Workers reconnect for ever.
        "max_retries": 0,
        # An acknowledgement that fails while Redis restarts stays counted against the prefetch
        # limit, and leaves a busy worker deaf for good. Without emulation, none goes to Redis.
        "ack_emulation": False,
    },
    task_default_queue="cpu",
    task_ignore_result=True,
    task_acks_late=True,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_enable_remote_control=False,
    worker_prefetch_multiplier=1,
    CELERY_DB_REUSE_MAX=10_000,
)


def wake(queue: str, times: int = 1) -> None:
    try:
        for _ in range(times):
            app.send_task(
                TASK, [queue], queue=queue, expires=MESSAGE_SECONDS, retry=False, ignore_result=True
            )
    except OperationalError as error:
        logger.warning("Redis does not answer (%s). Jobs go on when it is back.", error)
