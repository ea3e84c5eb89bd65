"""Which LLM server takes the next call: a healthy one with the right weights and a free slot.

A slot is a PostgreSQL advisory lock, so the limit holds across all workers and web processes, and
the slot of a killed process is free at once. The lock belongs to the session, not to a transaction.
"""

import math
import random
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.db import OperationalError, connection, transaction
from psycopg.errors import LockNotAvailable

from shortlist.classifiers.llm import LLM, LLMRefused, NotServed, Outage
from shortlist.platform.errors import InputError
from shortlist.platform.llm.servers import Host, hosts
from shortlist.platform.work import WaitingError

RECHECK_SECONDS = 4
WAIT_SECONDS = 5
NO_SERVER = "No LLM server is set up. Start Shortlist with --llm NAME, or set OLLAMA_HOST."


@dataclass
class Health:
    """What this process last learnt of a server."""

    digests: dict[str, str] = field(default_factory=dict)
    problem: str = ""
    checked_at: float | None = None
    listed_at: float = -math.inf  # when the server last gave `digests`
    checking: threading.Lock = field(default_factory=threading.Lock)


_health: dict[str, Health] = defaultdict(Health)


def describe(name: str, thinking: bool = False) -> LLM:
    """The LLM as the first server that has it describes it."""
    outages, absences, refusals = {}, [], []
    for host in hosts():
        try:
            return host.client.describe(name, thinking)
        except Outage as outage:
            outages[host] = str(outage)
        except NotServed as absence:
            absences.append(str(absence))
        except LLMRefused as refusal:
            refusals.append(str(refusal))
    if outages:
        raise _waiting_for(outages)
    raise InputError(next(iter(refusals + absences), NO_SERVER), "llm")


def mark_down(host: Host, problem: str) -> None:
    health = _health[host.url]
    health.problem, health.checked_at = problem, time.monotonic()


def still_serves(host: Host, llm: LLM) -> bool:
    """A reply names no digest, so a recent list of models is what ties an answer to its weights."""
    health = _health[host.url]
    is_recent = time.monotonic() - health.listed_at < host.client.listing_seconds()
    return (is_recent or _check(host)) and health.digests.get(llm.tag) == llm.digest


@contextmanager
def slot(llm: LLM, check: Callable[[], None]) -> Iterator[Host]:
    """Wait for a free slot. `check` is called about once a second, and may raise to give up."""
    taken = None
    while taken is None:
        check()
        slots = [(host, number) for host in _serving(llm) for number in range(host.slots)]
        random.shuffle(slots)
        taken = next((s for s in slots if _try_lock(_key(*s))), None)
        if taken is None and _wait_for_lock(_key(*slots[0])):
            taken = slots[0]
    try:
        yield taken[0]
    finally:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_unlock_all()")


def _serving(llm: LLM) -> list[Host]:
    known = hosts()
    for host in known:
        _check_when_due(host)
    if serving := [host for host in known if _serves(host, llm)]:
        return serving
    if problems := {host: problem for host in known if (problem := _health[host.url].problem)}:
        raise _waiting_for(problems)
    # Asked afresh, lest a tag that was pulled just before training pass for a changed one.
    if serving := [host for host in known if _check(host) and _serves(host, llm)]:
        return serving
    if any(llm.tag in _health[host.url].digests for host in known):
        raise InputError(
            f"The weights of {llm.name} have changed since this model was trained, so what was "
            "measured no longer holds. Train a new model, or restore the old weights and resume."
        )
    missing = f"No LLM server has {llm.name}. Pull it or serve it again."
    raise WaitingError(missing if known else NO_SERVER)


def _waiting_for(problems: dict[Host, str]) -> WaitingError:
    """The work comes back when the first of these servers is willing to be asked."""
    asked = min(host.client.seconds_to_wait() for host in problems)
    return WaitingError(" ".join(problems.values()), seconds=max(asked, WAIT_SECONDS))


def _serves(host: Host, llm: LLM) -> bool:
    health = _health[host.url]
    return not health.problem and health.digests.get(llm.tag) == llm.digest


def _check_when_due(host: Host) -> None:
    health = _health[host.url]
    # One thread asks. The others go on with what is known, so a server that hangs holds up one.
    if health.checking.acquire(blocking=health.checked_at is None):
        try:
            if _is_due(host, health):
                _check(host)
        finally:
            health.checking.release()


def _is_due(host: Host, health: Health) -> bool:
    if health.checked_at is None:
        return True
    trusted = 0 if health.problem else host.client.listing_seconds()
    is_old = time.monotonic() - health.checked_at > max(trusted, RECHECK_SECONDS)
    return is_old and not host.client.seconds_to_wait()


def _check(host: Host) -> bool:
    """Says whether the server listed its models."""
    health, problem = _health[host.url], ""
    try:
        health.digests, health.listed_at = host.client.digests(), time.monotonic()
    except (Outage, LLMRefused) as failure:
        problem = str(failure)
    health.problem, health.checked_at = problem, time.monotonic()
    return not problem


def _key(host: Host, number: int) -> int:
    return zlib.crc32(host.url.encode()) << 16 | number


def _try_lock(key: int) -> bool:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_lock(%s)", [key])
        return bool(cursor.fetchone()[0])


def _wait_for_lock(key: int) -> bool:
    """PostgreSQL hands a slot to its longest waiter the moment it is free."""
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL lock_timeout = '1s'")
            cursor.execute("SELECT pg_advisory_lock(%s)", [key])
    except OperationalError as error:
        if not isinstance(error.__cause__, LockNotAvailable):
            raise
        # The lock can be granted in the very moment of the timeout.
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_unlock_all()")
        return False
    return True
