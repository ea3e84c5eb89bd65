"""Each method, on rows where it must differ from its neighbours."""

import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import entr, log_softmax, softmax

from shortlist.classifiers import Classifier, Settings, fit, make_policy
from shortlist.classifiers.baselines import a2c
from shortlist.classifiers.baselines.catalogue import METHODS, build_method, timed_choices
from shortlist.classifiers.baselines.challenge import smallest_margins
from shortlist.classifiers.baselines.sampling import stratified_order, training_sample
from shortlist.classifiers.baselines.training import Training
from shortlist.classifiers.llm import LLM, Answer, Question, build_prompt
from shortlist.classifiers.presets.variants import LEARNERS, METHOD_NAMES, Variant
from tests.classifiers.rows import MadeUpEncoder
from tests.classifiers.selectors.topics import WORDS, topics

TEXTS, LABELS = topics(240)
QUERIES, TRUTHS = topics(40, seed=1)
TRUTH = dict(zip(TEXTS + QUERIES, LABELS + TRUTHS, strict=True))


class ByLength(MadeUpEncoder):
    """An encoder that knows only a text's length, so it cannot agree with TF-IDF by chance."""

    name = address = digest = "by-length"

    def vector(self, text):
        return np.array([np.cos(len(text) / 50), np.sin(len(text) / 50)])


TRAINING = Training(TEXTS, LABELS, encoder=ByLength())


def trained(name, training=TRAINING, ask=None, **settings):
    method = build_method(training, Variant(name, **settings))
    method.learn(ask)
    return method


def shown(method, texts=QUERIES):
    return [[e.text for e in choice.question.examples] for choice in method.choose(texts)]


def label_share(method):
    examples = shown(method)
    return np.mean(
        [TRUTH[e] == TRUTH[q] for q, es in zip(QUERIES, examples, strict=True) for e in es]
    )


def right_when(condition):
    """An LLM that is right exactly when the question meets the condition."""
    return lambda questions: [Answer(TRUTH[q.text] if condition(q) else None) for q in questions]


def rows(**texts_by_label):
    pairs = [(text, label) for label, texts in texts_by_label.items() for text in texts]
    return Training([text for text, _ in pairs], [label for _, label in pairs])


def test_there_are_eighteen_methods():
    assert tuple(METHODS) == METHOD_NAMES
    assert len(set(METHODS.values())) == 18


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_a_choice_depends_on_neither_the_batch_nor_earlier_test_rows(name):
    method = trained(name, learning_rows=20)
    together = method.choose([*QUERIES[:6], "", "🙂"])
    assert method.choose(QUERIES[4:5]) == together[4:5]
    assert all(choice.question or choice.label for choice in together)


@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
@pytest.mark.parametrize("name", METHOD_NAMES)
def test_a_pool_smaller_than_k_without_words_is_enough(name):
    tiny = Training(["?", "!", "the"], ["a", "b", "b"], encoder=ByLength())
    (choice,) = trained(name, tiny).choose(["anything"])
    assert choice.label in ("a", "b") or choice.question.candidates == ("a", "b")


def test_meta_sel_beats_random_and_its_ablations_change_what_it_learns():
    sizes = {size: trained("meta-sel", meta_training=size) for size in ("none", "small", "full")}
    assert sizes["none"].facts() == {"weights": {"cosine": 1.0}}
    assert sizes["small"].facts() != sizes["full"].facts()
    assert shown(sizes["none"]) != shown(sizes["full"])
    assert label_share(sizes["full"]) > 0.5 > 0.35 > label_share(trained("random"))
    assert [len(examples) for examples in shown(trained("meta-sel", k=3))] == [3] * 40


def test_random_draws_for_each_query_and_icl_for_each_seed():
    assert len(set(map(tuple, shown(trained("random"))))) == len(QUERIES)
    assert len(set(map(tuple, shown(trained("icl"))))) == 1
    for name in ("random", "icl"):
        assert shown(trained(name, Training(TEXTS, LABELS, seed=7))) != shown(trained(name))


def test_few_shot_cot_shows_the_reasoning_that_the_llm_wrote_for_each_example():
    def explain(questions):
        assert [(q.style, q.candidates) for q in questions] == [
            ("explain", (TRUTH[q.text],)) for q in questions
        ]
        return [Answer("x", reply=json.dumps({"reasoning": f"Why {q.text}"})) for q in questions]

    question = trained("few-shot-cot", ask=explain).choose(QUERIES)[0].question
    assert len(question.examples) == 5
    for example in question.examples:
        assert f'"{example.text}" Reasoning: "Why {example.text}"' in build_prompt(question)


def test_zero_shot_cot_shows_the_labels_and_asks_for_steps():
    question = trained("zero-shot-cot").choose(QUERIES)[0].question
    assert (question.examples, question.candidates) == ((), tuple(WORDS))
    assert "step by step" in build_prompt(question)


def test_diversity_shows_the_centre_of_each_cluster_whatever_the_query():
    words = ["apple", "train", "piano"]
    clusters = [
        f"{word} {word} {extra}" for word in words for extra in ("", word + "1", word + "2")
    ]
    method = trained("diversity", rows(a=clusters[:4], b=clusters[4:]), k=3)
    first, second = shown(method, ["apple", "piano"])
    assert first == second
    assert sorted(first) == ["apple apple ", "piano piano ", "train train "]


def test_uncertainty_prefers_a_near_row_among_mixed_labels_to_the_nearest():
    far = [f"zebra{n // 4} stripe{n}" for n in range(40)]
    training = rows(
        a=["card fee"] * 12 + ["card lost mixed", *far[::4]],
        b=["lost mixed up", *far[1::4]],
        c=["mixed lost down", *far[2::4]],
    )
    assert shown(trained("meta-sel", training, k=1), ["card fee"]) == [["card fee"]]
    assert shown(trained("uncertainty", training, k=1), ["card fee"]) == [["card lost mixed"]]


def test_influence_prefers_a_common_label_to_a_nearer_row():
    training = rows(rare=["card fee"], common=["card lost", *(f"other{n}" for n in range(9))])
    assert shown(trained("meta-sel", training, k=1), ["card fee"]) == [["card fee"]]
    assert shown(trained("influence", training, k=1), ["card fee"]) == [["card lost"]]


def test_ts_bandit_comes_to_favour_the_rows_that_help_every_query():
    helpful = right_when(lambda question: question.examples[0].label == "login")
    method = trained("ts-bandit", Training(TEXTS[:12], LABELS[:12]), k=1, learning_rows=0)
    for text in TEXTS[12:160]:
        method.practise(text, TRUTH[text], method.every_row, helpful)
    assert Counter(TRUTH[examples[0]] for examples in shown(method))["login"] >= 36


def test_a2c_learns_the_feature_that_is_rewarded(monkeypatch):
    monkeypatch.setattr(a2c, "ACTOR_RATE", 2.0)  # the paper's would take thousands of calls
    monkeypatch.setattr(a2c, "CRITIC_RATE", 0.1)
    near = right_when(lambda question: question.examples[0].similarity > 0.2)
    before, after = (trained("a2c", ask=near, k=1, learning_rows=n) for n in (0, 240))
    assert after.facts()["actor"]["cosine"] > 3
    assert label_share(after) > label_share(before) + 0.15


def test_a2c_follows_the_true_gradients():
    features, weights, picks = np.random.default_rng(0).random((9, 2)), np.array([1.0, -2]), [4, 0]

    def slope(function):
        return [(function(weights + h) - function(weights - h)) / 2e-6 for h in 1e-6 * np.eye(2)]

    def log_probability(w):
        return log_softmax(features @ w)[4] + log_softmax(np.delete(features @ w, 4))[0]

    logits = features @ weights
    found = a2c.log_probability_gradient(features, logits, picks)
    assert found == pytest.approx(slope(log_probability))
    entropy = slope(lambda w: entr(softmax(features @ w)).sum())
    assert a2c.entropy_gradient(features, logits) == pytest.approx(entropy)


def test_rdes_keeps_its_examples_diverse_and_reinforce_does_not():
    def fewest_labels(name):
        examples = shown(trained(name, learning_rows=0))
        return min(len({TRUTH[text] for text in texts}) for texts in examples)

    assert (fewest_labels("rdes"), fewest_labels("reinforce")) == (3, 1)
    never_right = right_when(lambda question: False)
    assert trained("rdes", ask=never_right, learning_rows=5).q.max() > 0
    assert trained("reinforce", ask=never_right, learning_rows=5).q.max() == 0


def test_q_learning_moves_from_the_nearest_row_to_the_rank_that_pays():
    cosine = trained("meta-sel", meta_training="none", k=8)
    eighth = dict(zip(TEXTS, (near[7] for near in shown(cosine, TEXTS)), strict=True))
    pays = right_when(lambda question: question.examples[0].text == eighth[question.text])
    # A training row is its own nearest, and is left out while the method practises on it.
    assert shown(trained("reinforce", ask=pays, k=1)) == [[near[6]] for near in shown(cosine)]
    assert shown(trained("reinforce", k=1, learning_rows=0)) == [near[:1] for near in shown(cosine)]


@pytest.mark.parametrize("name", LEARNERS)
def test_a_learner_practises_on_training_rows_and_never_sees_one_as_its_own_example(name):
    asked = []
    copies = Training(TEXTS[:8] + [text.upper() for text in TEXTS[:8]], LABELS[:8] * 2)
    trained(name, copies, lambda questions: asked.extend(questions) or [Answer(None)])
    assert sorted(question.text for question in asked) == sorted(copies.texts)
    assert not any(e.text.lower() == q.text.lower() for q in asked for e in q.examples)


@pytest.mark.parametrize("online", [False, True])
def test_test_labels_reach_a_learner_only_online_and_only_afterwards(online):
    def choices(labels, start=0):
        method = trained("ts-bandit", Training(TEXTS[:12], LABELS[:12]), online=online)
        batches = timed_choices(method, QUERIES, labels, right_when(lambda q: True), start)
        return [choice for batch, _ in batches for choice in batch]

    honest, misled = choices(TRUTHS), choices(TRUTHS[:10] + ["other"] * 30)
    assert honest[:11] == misled[:11]
    assert (honest != misled) == online
    assert choices(TRUTHS, start=25) == honest[25:]


def test_cicle_asks_only_about_several_labels_with_two_examples_of_each():
    choices = trained("cicle").choose(QUERIES)
    assert {choice.question is None for choice in choices} == {True, False}
    for choice, base in zip(choices, trained("base").choose(QUERIES), strict=True):
        assert (choice.label, base.question) == (base.label, None)
        assert (choice.question is not None) == (len(choice.shortlist) > 1)
        if choice.question:
            assert list(choice.question.candidates) == choice.shortlist
            labels = [example.label for example in choice.question.examples]
            assert labels == [label for label in choice.shortlist for _ in range(2)]


def test_cicle_here_is_the_preset_that_models_serve():
    preset = Settings(preset="cicle")
    fitted = fit(TEXTS, LABELS, preset)
    predictions = Classifier(fitted, make_policy(fitted, preset, None)).predict(QUERIES)
    expected = [prediction.shortlist for prediction in predictions]
    assert [choice.shortlist for choice in trained("cicle").choose(QUERIES)] == expected


def test_per_class_calibration_on_few_rows_shortlists_everything():
    choices = trained("cicle", per_class=True, nearest_first=True).choose(QUERIES)
    assert {len(choice.shortlist) for choice in choices} == {4}
    similarities = [example.similarity for example in choices[0].question.examples]
    assert similarities == sorted(similarities, reverse=True)


def test_the_per_class_baselines_differ_in_what_they_call_near():
    word_overlap, length_gap = {}, {}
    for name in ("random", "sparse", "dense"):
        examples = shown(trained(f"per-class-{name}"))
        assert all(Counter(map(TRUTH.get, texts)) == dict.fromkeys(WORDS, 2) for texts in examples)
        pairs = [(q, e) for q, texts in zip(QUERIES, examples, strict=True) for e in texts]
        assert {e for _, e in pairs} <= set(TRAINING.lesson.texts)
        word_overlap[name] = np.mean([len(set(q.split()) & set(e.split())) for q, e in pairs])
        length_gap[name] = np.mean([abs(len(q) - len(e)) for q, e in pairs])
    assert word_overlap["sparse"] > 1.5 * max(word_overlap["random"], word_overlap["dense"])
    assert length_gap["dense"] < min(length_gap["random"], length_gap["sparse"]) / 3


def test_auto_uses_an_llm_only_if_its_trial_shows_a_gain():
    texts, labels = topics(1500, seed=2)
    queries, truths = topics(300, seed=3)
    truth = dict(zip(texts + queries, labels + truths, strict=True))
    plain = Training(texts, labels)
    training = Training(texts, labels, fitted=trained("auto", plain).fitted)

    def outcome(ask):
        batches = timed_choices(trained("auto", training, ask), queries, truths, ask)
        choices = [choice for batch, _ in batches for choice in batch]
        right = sum(choice.label == label for choice, label in zip(choices, truths, strict=True))
        return sum(choice.question is not None for choice in choices), right

    calls, right = outcome(lambda questions: [Answer(q.candidates[-1]) for q in questions])
    assert calls == 0
    calls, helped = outcome(
        lambda qs: [Answer(truth[q.text] if truth[q.text] in q.candidates else None) for q in qs]
    )
    assert calls > 0
    assert helped > right


def test_the_challenge_subset_starts_with_the_text_between_two_labels():
    texts = ["invoice payment receipt", "invoice parcel", "courier tracking parcel"]
    assert smallest_margins(TEXTS, LABELS, texts)[0] == 1


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from("aaaabbc"), min_size=1, max_size=80), st.integers(0, 80))
def test_any_start_of_a_stratified_order_keeps_each_labels_share(labels, size):
    order = stratified_order(labels, seed=size)
    assert sorted(order) == list(range(len(labels)))
    taken = Counter(labels[row] for row in order[:size])
    for label, count in Counter(labels).items():
        assert abs(taken[label] - taken.total() * count / len(labels)) <= 2
    assert {labels[row] for row in training_sample(labels, 3, seed=size)} == set(labels)


def test_what_an_experiment_stores_has_names_of_its_own():
    stored = {
        "method": "cicle", "k": 3, "meta_training": "none", "per_class": True,
        "nearest_first": False, "learning_rows": 7, "online": True,
    }  # fmt: skip
    example = {"text": "Paid twice", "label": "a", "similarity": 0.5, "reasoning": ""}
    question = {"text": "Refund", "candidates": ["a", "b"], "examples": [example], "style": "cicle"}
    llm = {
        "name": "tiny", "digest": "ab", "tag": "tiny:latest", "num_ctx": 4096, "think": "low",
        "thinking_tokens": 9, "server_version": "1",
    }  # fmt: skip

    assert Variant.from_json(stored).to_json() == stored
    usual = {"describes": "candidates", "wants_chances": False}
    assert Question.from_json(question | {"descriptions": {}}, {}).to_json() == question | usual
    question |= {"describes": "all", "described": ["a"], "wants_chances": True}
    assert Question.from_json(question, {"a": "A"}).to_json() == question
    assert LLM.from_json(llm).to_json() == llm
