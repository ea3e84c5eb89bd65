"""Things that are slow to load, kept in a process for as long as there is room."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Collection
from concurrent.futures import Future
from contextlib import suppress
from typing import Generic, TypeVar

from shortlist.platform import lanes

Thing = TypeVar("Thing")
WATCH_SECONDS = 60


class Loaded(Generic[Thing]):
    """`load` gives a thing and its size. Past `room` the longest unused go, but never the last.

    Callers that want the same thing share one load, and its failure. Others do not wait for it.
    A thing that `is_gone` from where it was loaded goes too, even if the process is idle.
    """

    def __init__(
        self,
        load: Callable[[str], tuple[Thing, int]],
        room: int,
        is_gone: Callable[[str], bool] | None = None,
    ) -> None:
        self.load, self.room, self.is_gone = load, room, is_gone
        self._watcher: threading.Thread | None = None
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
            if self.is_gone and not (self._watcher and self._watcher.is_alive()):
                self._watcher = threading.Thread(target=self._watch, name="loaded", daemon=True)
                self._watcher.start()
        return entry[0]

    def _watch(self) -> None:
        while self.is_gone and self._kept:
            time.sleep(WATCH_SECONDS)
            with self._lock:
                names = list(self._kept)
            with suppress(Exception):  # The storage may be out of reach. The next turn asks again.
                for name in filter(self.is_gone, names):
                    with self._lock:
                        self._kept.pop(name, None)
