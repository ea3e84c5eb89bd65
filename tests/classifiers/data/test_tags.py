import random

import numpy as np
import pytest
from sklearn.metrics import f1_score

from shortlist.classifiers import is_tags, join_tags, split_tags, tag_figures
from shortlist.classifiers.results.by_label import by_label


def test_any_set_of_tags_comes_back_from_its_string():
    chance = random.Random(0)
    for _ in range(500):
        *tags, other = ("".join(chance.choices("a|01 \x1e\x1f", k=k)) for k in (1, 2, 3, 2))
        tags = tags[: chance.randrange(4)]
        label = join_tags(tags)
        assert is_tags(label)
        assert label == join_tags(tags[::-1] * 2)
        assert split_tags(label) == sorted(tags)
        assert (join_tags([other]) in label) == (other in tags)


def test_a_plain_label_is_no_set():
    assert not any(map(is_tags, ["", "a|b", "[]", '["a"]']))
    assert (split_tags("a|b"), split_tags("")) == (["a|b"], [])


def test_figures_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    tags, counts = np.array(list("abcd")), random.integers(1, 5, 60)
    true, given = random.random((2, 60, 4)) < 0.3
    figures = tag_figures(*([join_tags(tags[row]) for row in x] for x in (true, given)), counts)
    for mean in ("micro", "macro"):
        expected = f1_score(true, given, average=mean, sample_weight=counts)
        assert figures[f"{mean}_f1"] == pytest.approx(expected)
    low, high = figures["macro_f1_interval"]
    assert low < figures["macro_f1"] < high
    assert [each["rows"] for each in figures["per_label"]] == (counts @ true).tolist()
    assert tag_figures([join_tags([])], [join_tags([])], [3])["micro_f1"] == 1


def test_each_tag_fares_by_itself():
    both, one, none = join_tags("ab"), join_tags("a"), join_tags([])
    cells = [(both, both, 3), (both, one, 1), (none, one, 1), (none, none, 5)]
    report = by_label(cells, cells[:3])
    assert [tuple(each.values()) for each in report["labels"]] == [
        ("b", 4, 1.0, 0.25, 0.75),
        ("a", 4, 0.8, 0.0, 1.0),
    ]
    assert (report["commonest_label"], report["commonest_accuracy"]) == ("No tags", 0.6)
