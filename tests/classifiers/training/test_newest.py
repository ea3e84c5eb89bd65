from datetime import UTC, datetime, timedelta

import pytest

from shortlist.classifiers import Settings, fit
from tests.classifiers.rows import synthetic

DATES = [datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=row // 10) for row in range(300)]
TEXTS, LABELS = synthetic(300, signal=1)


def newest(texts=TEXTS, labels=LABELS, dates=DATES, **more):
    return fit(texts, labels, Settings(), dates=dates, **more).report["newest"]


def test_the_newest_fifth_is_judged_by_a_model_that_never_saw_it():
    texts, labels = synthetic(30, signal=1, alphabet="qrstuvwxyz")

    report = newest(TEXTS[:270] + texts, LABELS[:270] + [f"new {label}" for label in labels])

    assert (report["rows"], report["since"], report["accuracy"]) == (60, "2025-01-25", 0.5)
    assert report["interval"] == pytest.approx([0.39, 0.61], abs=0.01)


def test_older_messages_of_the_newest_threads_are_not_learnt_either():
    labels = [
        f"only in {LABELS[row]}" if row >= 240 or row < 60 else LABELS[row] for row in range(300)
    ]
    groups = [f"thread {row % 240}" for row in range(300)]

    assert newest(labels=labels)["accuracy"] > 0.05
    assert newest(labels=labels, groups=groups)["accuracy"] == 0


@pytest.mark.parametrize("dates", [None, [None] * 300, DATES[:1] * 300, DATES[:20] + [None] * 280])
def test_without_enough_dated_rows_there_is_no_figure(dates):
    assert newest(dates=dates) is None
