"""Requests that wait for one project's lock leave room for everything else."""

import threading
from concurrent.futures import ThreadPoolExecutor

from shortlist.platform.lanes import Lane


def test_a_project_takes_only_its_share_of_a_lane_and_keeps_its_turn():
    lane, admitted = Lane(3, most_each=2), []
    held = [lane.take(1), lane.take(1)]

    def take(project):
        lane.take(project)
        admitted.append(project)

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(take, 1)
        while not lane._line:
            threading.Event().wait(0.001)
        pool.submit(take, 2).result(timeout=10)
        assert admitted == [2]
        lane.give_back(held.pop(), 1)
        waiting.result(timeout=10)
    assert admitted == [2, 1]
