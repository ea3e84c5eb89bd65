from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shortlist.classifiers import Settings, TrainingError, text_key
from shortlist.classifiers.roles import assign_roles
from tests.classifiers.rows import synthetic


def held_out_rows(texts, labels, held_out=None, **options):
    roles = assign_roles(texts, labels, Settings(**options), held_out)
    return roles.held_out[roles.text_of_row]


def test_copies_have_one_key():
    assert text_key("Café  ＯＰＥＮ\n") == text_key(" cafe\u0301 open")
    assert text_key("cafe open") != text_key("café open")


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.integers(30, 400), st.sampled_from(["auto", "cicle"]))
def test_copies_share_a_role_and_every_label_is_fitted(seed, count, preset):
    texts, labels = synthetic(count, seed, labels=12)
    texts, labels = texts + [text.upper() for text in texts], labels * 2

    held = held_out_rows(texts, labels, preset=preset, seed=seed)

    assert (held[:count] == held[count:]).all()
    assert set(np.array(labels)[~held]) == set(labels)


def test_a_fifth_of_each_label_is_held_out_whatever_the_order_of_rows():
    texts, labels = synthetic(1000)

    held = held_out_rows(texts, labels)

    drawn = Counter(np.array(labels)[held])
    assert all(abs(drawn[label] - size / 5) < 1 for label, size in Counter(labels).items())
    assert (held_out_rows(texts[::-1], labels[::-1]) == held[::-1]).all()
    assert (held_out_rows(texts, labels, seed=1) != held).any()


def test_earlier_roles_are_kept_and_new_rows_give_their_share():
    texts, labels = synthetic(1500)
    earlier = held_out_rows(texts[:1000], labels[:1000]).tolist()

    held = held_out_rows(texts, labels, earlier + [None] * 500, seed=7)

    assert held[:1000].tolist() == earlier
    assert held[1000:].sum() == pytest.approx(100, abs=2)


def test_a_review_of_a_held_out_text_changes_neither_its_role_nor_its_label():
    roles = assign_roles(
        ["one", "two", "three", "three", "three"],
        ["a", "b", "a", "b", "b"],
        Settings(),
        [False, False, True, False, False],
    )

    at = roles.texts.index("three")
    assert roles.held_out[at]
    assert roles.labels[roles.truths[at]] == "a"


def test_a_fitted_text_takes_its_commonest_label():
    roles = assign_roles(["x", "x", "x", "y"], ["b", "b", "a", "a"], Settings())

    assert roles.labels[roles.truths[roles.texts.index("x")]] == "b"


def test_ten_rows_a_label_are_all_fitted():
    assert not held_out_rows(*synthetic(600, labels=60)).any()


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        ([], [], "no labelled rows"),
        (["a", "b"], ["spam", "spam"], "Every row has the label “spam”"),
        (["same", "Same"], ["a", "b"], "different texts"),
        (["text"] * 2001, [str(number) for number in range(2001)], "2,001 different labels"),
    ],
)
def test_rows_that_cannot_train_get_a_clear_message(texts, labels, message):
    with pytest.raises(TrainingError, match=message):
        assign_roles(texts, labels, Settings())
