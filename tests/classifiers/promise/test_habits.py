"""A few trials of benchmarks/habits.py, which gives the rates."""

import numpy as np
import pytest

from benchmarks.habits import HABITS, Size

TRIALS = 2


@pytest.fixture(scope="module")
def outcomes():
    """Each trial has a seed of its own, so that they are independent."""
    size = Size(labelled=500, new=1000)
    return {
        name: [habit(TRIALS * place + trial, size) for trial in range(TRIALS)]
        for place, (name, habit) in enumerate(HABITS.items())
    }


def test_the_promise_is_made_and_fails_no_more_often_than_stated(outcomes):
    trials = [outcome for of_habit in outcomes.values() for outcome in of_habit]

    assert np.mean([trial.promised for trial in trials]) > 0.5
    assert np.mean([trial.failed for trial in trials]) <= 0.1


@pytest.mark.parametrize("habit", HABITS)
def test_the_accuracy_in_the_report_holds_on_new_rows(outcomes, habit):
    assert np.mean([trial.overclaim for trial in outcomes[habit]]) < 0.06
