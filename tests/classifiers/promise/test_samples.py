import numpy as np
import pytest

from shortlist.classifiers.data.labelled import Labelled
from shortlist.classifiers.promise import samples
from shortlist.classifiers.promise.split import split_by_hash
from tests.classifiers.rows import synthetic


def drawn(groups, seed=0):
    texts, labels = synthetic(len(groups))
    labelled = Labelled.gather(texts, labels, np.array(groups))
    split = split_by_hash(labelled, seed)
    return split, *samples.draw_samples(labelled, split, seed)


@pytest.mark.parametrize("seed", range(5))
def test_no_group_both_chooses_and_certifies(seed):
    split, tuning, calibration = drawn([row // 2 for row in range(900)] + [-1] * 100, seed)

    assert not set(tuning.groups) & set(calibration.groups)
    assert not split.held_out[tuning.texts].any()
    assert set(calibration.groups) == {-1, *split.groups[split.held_out]}
    assert (calibration.large == (calibration.groups == -1)).all()


def test_many_labels_keep_fewer_texts_which_stand_for_the_same_rows(monkeypatch):
    monkeypatch.setattr(samples, "MAX_CALIBRATION_SCORES", 6 * 100)
    monkeypatch.setattr(samples, "MAX_TUNING_SCORES", 6 * 50)

    _, tuning, calibration = drawn([row // 3 for row in range(2700)] + [-1] * 300)

    assert (len(tuning.texts), len(calibration.texts)) == (50, 100)
    weights = calibration.row_weights
    assert weights[calibration.groups == -1].sum() / weights.sum() == pytest.approx(0.1)
