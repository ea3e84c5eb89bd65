"""The models that a process keeps in memory."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from shortlist import classifiers
from shortlist.platform.models import Model
from shortlist.platform.runs import serving
from shortlist.platform.training import model_files
from shortlist.platform.training.loaded import Loaded


def test_many_small_models_are_each_loaded_once(model, monkeypatch):
    fitted, loads = model_files.fitted_of(model), []
    names = [model_files.store_fitted(model.project_id, fitted) for _ in range(6)]
    load = classifiers.Fitted.load
    monkeypatch.setattr(classifiers.Fitted, "load", lambda *a: loads.append(1) or load(*a))
    for name in names * 2:
        Model.objects.update(file=name)
        serving.classify(Model.objects.get(), ["Where is my parcel?"])
    assert len(loads) == 6


def test_the_longest_unused_make_room_but_the_last_stays():
    loads = []
    loaded = Loaded(lambda name: (loads.append(name), len(name)), room=4)
    for name in ["aa", "bb", "aa", "c", "aa", "bb", "too large", "too large", "c"]:
        loaded.get(name)
    assert loads == ["aa", "bb", "c", "bb", "too large", "c"]


def test_what_is_needed_together_stays_together():
    loads = []
    loaded = Loaded(lambda name: (loads.append(name), len(name)), room=4)
    for name in ["c", "aaa", "bbb", "aaa", "bbb"]:
        loaded.get(name, needed=[] if name == "c" else ["aaa", "bbb"])
    for name in ["c", "aaa"]:
        loaded.get(name)
    assert loads == ["c", "aaa", "bbb", "c", "aaa"]


def test_a_slow_load_holds_up_only_those_who_want_it_and_a_failure_is_not_kept():
    begun, over = threading.Event(), threading.Event()

    def load(name):
        if name == "slow" and not begun.is_set():
            begun.set()
            over.wait()
            raise TimeoutError
        return name, 1

    loaded = Loaded(load, room=9)
    with ThreadPoolExecutor(2) as threads:
        slow = threads.submit(loaded.get, "slow")
        begun.wait()
        try:
            assert threads.submit(loaded.get, "quick").result(timeout=60) == "quick"
        finally:
            over.set()
    with pytest.raises(TimeoutError):
        slow.result()
    assert loaded.get("slow") == "slow"
