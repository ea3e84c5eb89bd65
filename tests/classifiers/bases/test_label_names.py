import numpy as np
import pytest

from shortlist.classifiers import Encoders
from shortlist.classifiers.bases.blend_fitting import fit_blend
from shortlist.classifiers.bases.fitting import Lesson
from shortlist.classifiers.bases.names import given_away
from shortlist.classifiers.reporting.progress import Progress

LABELS = ["late_parcel", "wrong-price", "LostPassword", "broken screen", "退款申请"]
NAMES = ["late parcel", "wrong price", "lost password", "broken screen", "退款申请"]


def blend_of(texts, truths, encoder):
    lesson = Lesson(texts, truths, LABELS[: truths.max() + 1], np.arange(len(texts)))
    return fit_blend(lesson, Encoders.only(encoder), Progress())


def right(fitted, truths):
    probabilities = fitted.out_of_fold.probabilities
    assert probabilities.sum(axis=1) == pytest.approx(1)
    return probabilities.argmax(axis=1) == truths


@pytest.mark.parametrize(
    "texts",
    [
        LABELS,
        LABELS[:2],
        [f"Customers who write in about {name}." for name in NAMES],
        ["Parcel late!", "wrong prices", "lost pasword", "screen is broken", "退款申请。"],
    ],
)
@pytest.mark.parametrize("encoded", [True, False])
def test_names_alone_score_nothing_out_of_fold_but_still_teach(texts, encoded, encoder):
    truths = np.arange(len(texts))

    fitted = blend_of(texts, truths, encoder if encoded else None)

    assert not right(fitted, truths).any()
    assert not fitted.report["lexical_accuracy"]
    assert not fitted.report["blend_accuracy"]
    served = fitted.base.score(NAMES[: len(texts)]).probabilities
    assert (served.argmax(axis=1) == truths).all()


def test_a_name_among_other_rows_does_not_score_itself():
    texts = [*NAMES[:4], "aaa", "bbb", "ccc", "ddd", "aaa a", "bbb b", "ccc c", "ddd d"]
    truths = np.arange(12) % 4

    fitted = blend_of(texts, truths, None)

    assert fitted.out_of_fold.probabilities[np.arange(4), truths[:4]].max() < 0.5


def test_a_row_in_other_words_is_still_scored_by_the_name(encoder):
    texts = ["my delivery is overdue", "I was overcharged", "cannot log in", "display is cracked"]
    truths = np.arange(4)

    fitted = blend_of(texts, truths, encoder)

    assert fitted.out_of_fold.probabilities.diagonal().all()
    assert right(fitted, truths).any()


def test_a_name_with_vowel_signs_is_not_found_in_its_consonants_alone():
    texts, labels = ["पास से", "मेरा किराया"], ["पैसा", "किराया"]

    assert given_away(texts, np.arange(2), labels).tolist() == [False, True]
