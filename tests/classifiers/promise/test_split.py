from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shortlist.classifiers import PRESETS, text_key
from shortlist.classifiers.data.labelled import Labelled
from tests.classifiers.rows import synthetic


def held_out_rows(texts, labels, preset="auto", seed=42, groups=None):
    labelled = Labelled.gather(texts, labels, groups)
    return PRESETS[preset].split(labelled, seed).held_out[labelled.text_of_row]


def test_copies_have_one_key():
    assert text_key("Café  ＯＰＥＮ\n") == text_key(" cafe\u0301 open")
    assert text_key("cafe open") != text_key("café open")


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.integers(30, 600), st.sampled_from(["auto", "cicle"]))
def test_copies_share_a_side_and_every_label_is_fitted(seed, count, preset):
    texts, labels = synthetic(count, seed)
    labels[:10] = [f"rare {number}" for number in range(10)]
    texts, labels = texts + [text.upper() for text in texts], labels * 2

    held = held_out_rows(texts, labels, preset, seed)

    assert (held[:count] == held[count:]).all()
    assert set(np.array(labels)[~held]) == set(labels)


def test_a_group_shares_a_side():
    texts, labels = synthetic(1200)

    held = held_out_rows(texts, labels, groups=np.arange(1200) // 4).reshape(-1, 4)

    assert (held == held[:, :1]).all()
    assert held.mean() == pytest.approx(0.2, abs=0.06)


def test_only_the_text_and_the_seed_decide_its_side():
    texts, labels = synthetic(1000)

    held = held_out_rows(texts, labels)

    assert held.mean() == pytest.approx(0.2, abs=0.04)
    assert (held_out_rows(texts[::-1], labels) == held[::-1]).all()
    assert (held_out_rows(texts, labels, seed=1) != held).any()


def test_the_hash_is_the_same_in_every_release():
    texts = [f"text {number}" for number in range(300)]

    held = held_out_rows(texts, ["a", "b"] * 150)

    assert np.flatnonzero(held)[:5].tolist() == [12, 16, 22, 25, 27]


def test_growing_data_starts_to_hold_out_and_then_never_holds_out_a_fitted_text():
    texts, labels = synthetic(9000)

    sides = {size: held_out_rows(texts[:size], labels[:size]) for size in (200, 260, 400, 9000)}

    assert not sides[200].any()
    assert sides[260].any()
    assert (sides[400][:260] == sides[260]).all()
    assert (sides[9000][:400] <= sides[400]).all()
    assert sides[9000].sum() == pytest.approx(1500, abs=100)


def test_the_papers_hold_out_a_fifth_of_each_label_whatever_the_order_of_rows():
    texts, labels = synthetic(1000)

    held = held_out_rows(texts, labels, "cicle")

    drawn = Counter(np.array(labels)[held])
    assert all(abs(drawn[label] - size / 5) < 1 for label, size in Counter(labels).items())
    assert (held_out_rows(texts[::-1], labels[::-1], "cicle") == held[::-1]).all()


def test_ten_rows_a_label_are_all_fitted():
    assert not held_out_rows(*synthetic(600, labels=60)).any()
