import unicodedata
from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from shortlist.classifiers.bases.paper import PaperBase
from shortlist.classifiers.data.texts import MAX_CHARACTERS, normal_form
from shortlist.classifiers.scores.novelty import unreadable
from shortlist.classifiers.selectors import Pool

PADDING = "." * MAX_CHARACTERS
TEXTS = [f"parcel{PADDING} hidden", f"price{PADDING} unseen"]
LATE_WORD = [f"{PADDING} parcel"]


@settings(max_examples=200, derandomize=True, database=None)
@given(
    st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]),
    st.lists(st.text("\u0301\u0316\u0344\u0f73\uff9e\U0001d16d ", min_size=60), max_size=3),
    st.sampled_from("aé\u1100カ"),
)
def test_long_runs_of_marks_get_the_standard_normal_form(form, runs, letter):
    text = letter + letter.join(runs)
    assert normal_form(form, text) == unicodedata.normalize(form, text)


def test_half_a_million_combining_marks_are_put_in_order():
    # Sorting them by insertion would need many minutes.
    above, below = "\u0301", "\u0316"
    assert normal_form("NFD", (above + below) * 250_000) == below * 250_000 + above * 250_000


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
