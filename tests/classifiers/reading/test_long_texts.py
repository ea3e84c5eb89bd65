from dataclasses import replace

import numpy as np

from shortlist.classifiers.bases.paper import PaperBase
from shortlist.classifiers.data.texts import MAX_CHARACTERS
from shortlist.classifiers.scores.novelty import unreadable
from shortlist.classifiers.selectors import Pool

PADDING = "." * MAX_CHARACTERS
TEXTS = [f"parcel{PADDING} hidden", f"price{PADDING} unseen"]
LATE_WORD = [f"{PADDING} parcel"]


def test_the_pool_keeps_and_reads_only_the_start_of_a_text():
    pool = Pool.from_arrays(Pool.fit(TEXTS, ["a", "b"]).to_arrays())

    assert pool.texts == [text[:MAX_CHARACTERS] for text in TEXTS]
    assert not pool.queries(["hidden", *LATE_WORD]).has_known_words.any()


def test_the_papers_base_reads_only_the_start_of_a_text():
    base = PaperBase.fit(TEXTS, np.arange(2), 2)

    assert base.words == ["parcel", "price"]
    assert base.score(LATE_WORD).novelty == [1]


def test_only_the_start_of_a_text_makes_it_readable():
    assert unreadable(LATE_WORD, np.ones(1), 0).all()


def test_models_stored_without_a_limit_go_on_reading_whole_texts():
    arrays = Pool.fit(TEXTS, ["a", "b"]).to_arrays()
    del arrays["max_characters"]
    base = replace(PaperBase.fit(TEXTS, np.arange(2), 2), max_characters=None)

    assert Pool.from_arrays(arrays).queries(LATE_WORD).has_known_words.all()
    assert base.score(LATE_WORD).novelty == [0]
