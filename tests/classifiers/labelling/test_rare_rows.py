import numpy as np
import pytest

from shortlist.classifiers.labelling.rare_rows import CAUTION, rare_rows


def held_of(chances, answered=()):
    """`chances` are those of the second of two labels."""
    both = np.column_stack([1 - chances, chances])
    top = np.argsort(-both, axis=1)
    shares, copies = np.take_along_axis(both, top, axis=1), np.ones(len(chances))
    return rare_rows(top, shares, shares * [0, CAUTION], copies, np.array(answered, dtype=int))


@pytest.mark.parametrize("seed", range(5))
def test_the_likeliest_rows_of_a_rare_label_are_held_within_the_limit(seed):
    chances = np.random.default_rng(seed).beta(0.3, 9, 2000).clip(max=0.49)
    held = held_of(chances)
    assert 200 < held.sum() <= 840
    assert chances[held].min() >= chances[~held].max()
    assert held_of(chances, answered=range(700)).sum() <= 140


def test_nothing_is_held_for_a_common_label_or_one_that_is_found():
    assert not held_of(np.linspace(0, 1, 2000)).any()
    assert not held_of(np.repeat([0.0001, 0.99], [1940, 60])).any()
