"""How many requests of each kind a web process works on at once.

Every request has a thread, but only one with a place in a lane computes or uses the database. So
slow requests of one kind leave the others alone, and each place needs one connection at most.
Outside the web server, and inside a transaction, a change of lane does nothing.
"""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from queue import SimpleQueue

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper

# A place is its connection, which is made on first use.
Place = BaseDatabaseWrapper | None


class Lane:
    """First come, first served: with a semaphore, a thread that comes back would jump the line."""

    def __init__(self, places: int) -> None:
        self._free: list[Place] = [None] * places
        self._line: deque[SimpleQueue[Place]] = deque()
        self._lock = threading.Lock()

    def take(self) -> Place:
        with self._lock:
            if self._free:
                return self._free.pop()
            self._line.append(turn := SimpleQueue[Place]())
        return turn.get()

    def give_back(self, place: Place) -> None:
        with self._lock:
            if self._line:
                self._line.popleft().put(place)
            else:
                self._free.append(place)


PAGES = Lane(6)
EXPORTS = Lane(2)
FEW_TEXTS = Lane(3)
MANY_TEXTS = Lane(3)
LLM = Lane(8)


class _Request(threading.local):
    is_served = False
    lane: Lane | None = None


_request = _Request()


@contextmanager
def serving(lane: Lane) -> Iterator[None]:
    """For the web server, around each piece of its work on a request."""
    _request.is_served = True
    try:
        _move(lane)
        yield
    finally:
        _move(None)
        _request.is_served = False


def change_to(lane: Lane | None) -> None:
    """Join the back of this lane's line, for the rest of the request."""
    if _request.is_served and not connection.in_atomic_block:
        _move(lane)


@contextmanager
def within(lane: Lane | None) -> Iterator[None]:
    before = _request.lane
    change_to(lane)
    try:
        yield
    finally:
        change_to(before)


def aside() -> AbstractContextManager[None]:
    """Hold no place while waiting for a client, for storage or for another thread."""
    return within(None)


def _move(lane: Lane | None) -> None:
    left, database = _request.lane, connections[DEFAULT_DB_ALIAS]
    _request.lane = None
    del connections[DEFAULT_DB_ALIAS]
    try:
        if left is None or database.in_atomic_block:
            database.close()
        else:
            database.close_if_unusable_or_obsolete()
    finally:
        if left:
            left.give_back(None if database.in_atomic_block else database)
    if lane:
        place = lane.take()
        _request.lane = lane
        if place is None:
            connections[DEFAULT_DB_ALIAS].inc_thread_sharing()
        else:
            connections[DEFAULT_DB_ALIAS] = place
