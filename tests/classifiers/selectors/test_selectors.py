import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity

from shortlist.classifiers.selectors import MetaSel, Pool, nearest, nearest_per_label, ranking
from tests.classifiers.selectors.topics import topics


def labels_of(examples):
    return [example.label for example in examples]


@settings(derandomize=True, deadline=None)
@given(arrays(float, (3, 7), elements=st.sampled_from([-1.0, 0.0, 0.5])), st.integers(0, 9))
def test_the_best_columns_are_those_of_a_stable_sort(scores, k):
    expected = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    assert ranking.take_best(scores, k).tolist() == expected.tolist()


def test_meta_sel_picks_what_the_papers_formula_picks_one_query_at_a_time(monkeypatch):
    monkeypatch.setattr(ranking, "MERITS_AT_ONCE", 1)
    texts, labels = topics(400)
    queries, _ = topics(30, seed=1)
    meta_sel = MetaSel.fit(Pool.fit(texts, labels))
    assert meta_sel.weights["cosine"] > 1

    vectoriser = TfidfVectorizer(stop_words="english").fit(texts)
    pool, lengths = vectoriser.transform(texts), np.array([len(text) for text in texts])
    for query, examples in zip(queries, meta_sel.select(queries), strict=True):
        cosine = cosine_similarity(vectoriser.transform([query]), pool)[0]
        score = meta_sel.weights["cosine"] * cosine
        score += meta_sel.weights["length"] * lengths / len(query)
        best = np.argsort(-score, kind="stable")[:5]
        assert [example.text for example in examples] == [texts[row] for row in best]
        assert [example.similarity for example in examples] == pytest.approx(cosine[best])


def test_meta_sel_learns_to_trust_the_encoder_where_words_say_nothing():
    random = np.random.default_rng(0)
    label_ids = np.arange(220) % 4
    vectors = np.eye(16)[label_ids] + random.normal(0, 0.1, (220, 16))
    texts, labels = topics(220, seed=3)[0], [str(i) for i in label_ids]
    random.shuffle(texts)
    meta_sel = MetaSel.fit(Pool.fit(texts[:200], labels[:200], vectors[:200]))
    assert meta_sel.weights["encoder"] > 3 * abs(meta_sel.weights["cosine"])

    together = meta_sel.select(texts[200:], 5, vectors[200:])
    assert [set(labels_of(examples)) for examples in together] == [{x} for x in labels[200:]]
    assert meta_sel.select(texts[207:208], 5, vectors[207:208]) == together[7:8]


@pytest.mark.parametrize("labels", [["a", "a", "a"], ["a", "b", "c"]])
def test_pairs_that_teach_nothing_leave_plain_cosine(labels):
    meta_sel = MetaSel.fit(Pool.fit(["red car", "blue van", "green bus"], labels))
    assert meta_sel.weights == {"cosine": 1.0}
    assert meta_sel.select(["a van"], 1)[0][0].text == "blue van"


def test_a_cosine_that_misleads_is_not_turned_upside_down():
    texts = [f"word{n // 2}" for n in range(40)]
    assert MetaSel.fit(Pool.fit(texts, ["a", "b"] * 20)).weights == {"cosine": 1.0}


def test_examples_per_label_follow_the_order_of_the_labels_and_then_nearness():
    pool = Pool.fit(["red car", "red fast car", "van", "red van", "bus"], list("aaabc"))
    found = nearest_per_label(pool, ["fast car", "van"], [["b", "a", "unseen"], []])
    assert [example.text for example in found[0]] == ["red van", "red fast car", "red car"]
    assert found[1] == ()


def test_texts_without_spaces_find_their_neighbours():
    pool = Pool.fit(
        ["我的包裹还没有到", "请把钱退给我", "荷物が届きません"], ["late", "refund", "late"]
    )
    assert labels_of(nearest(pool, ["可以把钱退给我吗"], 1)[0]) == ["refund"]


def test_a_pool_or_query_without_known_words_still_gets_examples():
    pool = Pool.fit(["the", "?", ""], ["a", "b", "b"])
    assert not pool.queries(["zebra", ""]).has_known_words.any()
    assert [len(examples) for examples in MetaSel.fit(pool).select(["zebra", ""])] == [3, 3]
    assert MetaSel.fit(pool).select([]) == []


def test_a_saved_pool_selects_the_same_examples():
    texts, labels = topics(100)
    texts[0] += " café 返金 \0"
    vectors = np.random.default_rng(0).normal(size=(100, 8))
    before = MetaSel.fit(Pool.fit(texts, labels, vectors))
    file = io.BytesIO()
    np.savez(file, **before.pool.to_arrays())
    file.seek(0)
    after = MetaSel(Pool.from_arrays(np.load(file, allow_pickle=False)), before.weights)
    assert after.select(texts, 3, vectors) == before.select(texts, 3, vectors)


def test_words_keep_their_vowel_signs_unless_the_pool_was_stored_without_them():
    pool = Pool.fit(["मेरा पैसा वापस", "என் அட்டை", "कमरा कमर"], ["refund", "card", "room"])
    arrays = pool.to_arrays()
    queries = ["पैसा", "அட்டை", "कमरे"]

    assert Pool.from_arrays(arrays).queries(queries).has_known_words.tolist() == [True, True, False]
    del arrays["whole_words"]
    earlier = Pool.from_arrays(Pool.from_arrays(arrays).to_arrays())
    assert earlier.queries(queries).has_known_words.tolist() == [False, False, True]
