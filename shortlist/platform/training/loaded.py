"""Things that are slow to load, kept in a process for as long as there is room."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection
from concurrent.futures import Future
from typing import Generic, TypeVar

from shortlist.platform import lanes

Thing = TypeVar("Thing")


class Loaded(Generic[Thing]):
    """`load` gives a thing and its size. Past `room` the longest unused go, but never the last.

    Callers that want the same thing share one load, and its failure. Others do not wait for it.
    """

    def __init__(self, load: Callable[[str], tuple[Thing, int]], room: int) -> None:
        self.load, self.room = load, room
        self._kept: OrderedDict[str, tuple[Thing, int]] = OrderedDict()
        self._loading: dict[str, Future[Thing]] = {}
        self._lock = threading.Lock()

    def get(self, name: str, needed: Collection[str] = ()) -> Thing:
        """What is `needed` with it never goes to make room for it."""
        mine = Future[Thing]()
        with self._lock:
            if name in self._kept:
                self._kept.move_to_end(name)
                return self._kept[name][0]
            loading = self._loading.setdefault(name, mine)
        with lanes.aside():
            if loading is mine:
                try:
                    mine.set_result(self._keep(name, needed))
                except BaseException as error:
                    mine.set_exception(error)
                with self._lock:
                    del self._loading[name]
            return loading.result()

    def _keep(self, name: str, needed: Collection[str]) -> Thing:
        entry = self.load(name)
        with self._lock:
            self._kept[name] = entry
            spare = [each for each in self._kept if each != name and each not in needed]
            while spare and sum(size for _, size in self._kept.values()) > self.room:
                del self._kept[spare.pop(0)]
        return entry[0]
