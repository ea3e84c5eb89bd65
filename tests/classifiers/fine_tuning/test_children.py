"""The trainer and the download: how they end, and what is said when they fail."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from shortlist import programs
from shortlist.classifiers.fine_tuning import CannotFineTune, fine_tune, pytorch
from shortlist.classifiers.reporting.progress import Progress
from tests.stand_in import StandIn

TEXTS, TARGETS = ["red green", "blue"] * 50, np.array([0, 1] * 50)
CHILD = """
import pathlib, sys, time
from shortlist.classifiers.fine_tuning.trainer.parent import serve_parent
serve_parent(lambda: (pathlib.Path(sys.argv[1]).touch(), time.sleep(600)))
"""
PARENT = """
import os, sys
from shortlist.classifiers.fine_tuning.children import run_child
run_child([sys.executable, "-c", *sys.argv[1:]], lambda: os.path.exists(sys.argv[2]) and print())
"""


class Cancelled(Exception):
    pass


def when_training(act):
    """Progress that hands the trainer's process to `act`."""

    def callback(*_):
        for child in psutil.Process().children():
            if child.status() != psutil.STATUS_ZOMBIE and "trainer" in child.cmdline():
                act(child)

    return Progress(callback)


def test_cancelling_ends_the_trainer_and_removes_its_files(tiny):
    def cancel(trainer):
        raise Cancelled(trainer, Path(trainer.cmdline()[-1]))

    with pytest.raises(Cancelled) as raised:
        fine_tune(tiny, TEXTS, TARGETS, when_training(cancel), seed=0)

    trainer, folder = raised.value.args
    assert not trainer.is_running()
    assert not folder.exists()


def test_a_trainer_that_is_killed_is_explained(tiny):
    with pytest.raises(CannotFineTune, match="lack of memory"):
        fine_tune(tiny, TEXTS, TARGETS, when_training(psutil.Process.kill), seed=0)


def test_a_child_ends_when_its_parent_is_killed(tmp_path):
    command = [sys.executable, "-uc", PARENT, CHILD, tmp_path / "started"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        [child] = psutil.Process(parent.pid).children()

        parent.kill()

    with suppress(psutil.NoSuchProcess):
        deadline = time.monotonic() + 30
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.02)


def test_without_a_network_both_builds_are_tried_and_neither_counts_as_whole(
    tiny, tmp_path, monkeypatch
):
    with StandIn() as stopped:
        proxy = stopped.url
    for name, value in {"https_proxy": proxy, "no_proxy": ""}.items():
        monkeypatch.setenv(name, value)
        monkeypatch.setenv(name.upper(), value)
    monkeypatch.setenv("SHORTLIST_CACHE", str(tmp_path))
    monkeypatch.setattr(pytorch, "find_spec", lambda _: None)
    monkeypatch.setattr(programs, "has_cuda", lambda: True)
    (tmp_path / "programs/pytorch-2.-cpu/bin").mkdir(parents=True)  # of a download that broke off
    stages = set()

    with pytest.raises(CannotFineTune, match=r"PyTorch, which could not be downloaded \(.+\)"):
        fine_tune(tiny, TEXTS, TARGETS, Progress(lambda stage, _: stages.add(stage)), seed=0)

    assert stages == {"Downloading PyTorch"}
    left = sorted(path.name for path in (tmp_path / "programs").iterdir())
    assert left == ["pytorch-2.-cpu.lock", "pytorch-2.-cuda.lock"]
