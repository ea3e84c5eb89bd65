import io
from dataclasses import replace

import numpy as np
import pytest

from shortlist.classifiers import Classifier, Fitted, Settings, fit, load_encoder, text_key
from shortlist.classifiers.data.groups import find_groups
from shortlist.classifiers.data.labelled import Labelled
from shortlist.classifiers.llm.weighing import LLMUse
from shortlist.classifiers.promise.split import FITTED, HELD_OUT, split_by_hash
from tests.classifiers.rows import accuracy, sample, synthetic, without_llm


def test_a_higher_target_accepts_fewer_rows_and_both_are_kept(lexical):
    texts, labels = synthetic(3000, seed=1)
    shares = []
    for target in (0.9, 0.97):
        classifier = without_llm(lexical, target_accuracy=target)
        pairs = zip(classifier.predict(texts), labels, strict=True)
        taken = [(each, label) for each, label in pairs if not each.review_reason]

        assert accuracy(*zip(*taken, strict=True)) >= target
        shares.append(len(taken) / len(texts))
        reported = classifier.policy.report["promise"]["accepted_share"]
        assert reported == pytest.approx(shares[-1], abs=0.05)
    assert shares[0] > shares[1] > 0.3


def test_the_demo_certifies_the_default_target(tickets):
    classifier = without_llm(tickets)
    texts, labels = sample("test")

    assert classifier.policy.promised_accuracy == 0.95
    assert "at least 95%" in classifier.policy.report["promise"]["sentence"]
    assert accuracy(classifier.predict(texts), labels) > 0.85


def test_an_unreachable_target_accepts_nothing_and_says_what_would_work(lexical):
    classifier = without_llm(lexical, target_accuracy=0.999)
    promise = classifier.policy.report["promise"]
    predictions = classifier.predict(synthetic(100, seed=1)[0])

    assert classifier.policy.promised_accuracy is None
    assert all(each.label and each.review_reason for each in predictions)
    assert promise["why"]
    assert "more labelled rows" in promise["advice"]
    assert "more_rows" not in promise
    lower = promise["certifiable_accuracy"]
    assert without_llm(lexical, target_accuracy=lower).policy.promised_accuracy == lower


def test_copies_are_not_evidence():
    texts, labels = synthetic(120, signal=1)

    fitted = fit(texts * 30, labels * 30, Settings())

    assert fitted.report["accuracy"] == 1
    assert fitted.report["held_out_rows"] == 0
    assert "too few" in without_llm(fitted).policy.report["promise"]["why"]


def test_labels_with_one_row_count_against_the_promise():
    texts, labels = synthetic(600, signal=1, labels=3)
    rare = [f"rare {number}" for number in range(30)]

    fitted = fit(texts, rare + labels[30:], Settings())

    assert set(rare) < set(fitted.labels)
    assert fitted.report["accuracy"] == pytest.approx(0.95, abs=0.03)


def on_each_side(texts, labels, text, **more):
    """A model that fitted `text`, and one that held it out."""
    labelled = Labelled.gather(texts, labels, find_groups(texts, more.get("groups")))
    at = labelled.text_of_row[texts.index(text)]
    seeds = {bool(split_by_hash(labelled, seed).held_out[at]): seed for seed in range(30)}
    models = [fit(texts, labels, Settings(seed=seeds[side]), **more) for side in (False, True)]
    assert [each.splits([text_key(text)])[0] for each in models] == [FITTED, HELD_OUT]
    return models


def test_a_tenth_of_the_rows_with_conflicting_labels_goes_to_review_and_the_rest_is_promised():
    texts, labels = synthetic(900, signal=1)
    others = sorted(set(labels) - {labels[0]})
    new = synthetic(200, seed=1, signal=1)[0]

    for fitted in on_each_side(
        texts + texts[:1] * 100, labels + labels[:1] * 30 + others * 14, texts[0]
    ):
        file = io.BytesIO()
        fitted.save(file)
        file.seek(0)
        classifier = without_llm(Fitted.load(file, load_encoder))
        report = classifier.policy.report
        common, signed, *rest = classifier.predict([texts[0], f"<p>{texts[0].upper()}</p>", *new])

        assert common.review_reason == signed.review_reason == "conflicting_labels"
        assert np.mean([not each.review_reason for each in rest]) > 0.9
        assert classifier.policy.promised_accuracy == 0.95
        # The text still counts for its tenth in every figure that is about all rows.
        assert fitted.report["accuracy"] == pytest.approx(0.93, abs=0.002)
        assert report["conflicting_labels"] == {"texts": 1, "held_share": pytest.approx(0.101)}
        assert report["promise"]["accepted_share"] < 0.9
        asking = replace(classifier.policy, llm=LLMUse(), shortlist_limits=[1.0] * 6)
        waiting = Classifier(fitted, asking).predict([texts[0], new[0]])
        assert [each.llm_gain is not None for each in waiting] == [False, True]


def test_repeated_texts_that_are_too_rare_to_hold_back_count_against_the_promise():
    texts, labels = synthetic(900, signal=1)

    fitted = fit(texts + texts[:20] * 8, labels + labels[:20] * 4 + labels[20:100], Settings())

    promise = without_llm(fitted).policy.report["promise"]
    assert not fitted.conflicting
    assert not promise["certified"]
    assert "repeated many times" in promise["why"]


def test_a_common_text_that_is_answered_rightly_costs_no_promise_and_raises_no_alarm():
    texts, labels = synthetic(600, signal=1)
    run = synthetic(600, seed=1, signal=1)[0] + texts[:1] * 400

    for fitted in on_each_side(texts + texts[:1] * 400, labels + labels[:1] * 400, texts[0]):
        classifier = without_llm(fitted)

        assert classifier.policy.promised_accuracy == 0.95
        assert not classifier.drift(classifier.predict(run))["drifted"]


def test_a_large_thread_counts_for_its_share_on_either_side():
    texts, labels = synthetic(1000, signal=1)
    thread = [row for row in range(1000) if labels[row] == "label 0"][:100]
    groups = ["thread" if row in thread else "" for row in range(1000)]
    labels = ["label 1" if group else label for group, label in zip(groups, labels, strict=True)]

    for fitted in on_each_side(texts, labels, texts[thread[0]], groups=groups):
        evidence = fitted.calibration
        in_thread = np.isin(evidence.texts, np.array(texts)[thread])

        assert evidence.mean(in_thread) == pytest.approx(0.1)
        assert fitted.report["accuracy"] <= 0.9 + 1e-9
        assert fitted.report["groups"] <= 901
