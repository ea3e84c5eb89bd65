import io
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from shortlist.classifiers import (
    Decision,
    Fitted,
    Settings,
    TrainingError,
    fit,
    join_tags,
    split_tags,
)
from shortlist.classifiers.bases import semantic, svm, thorough
from shortlist.classifiers.data.sampling import balanced_subset
from shortlist.classifiers.data.truths import from_members, label_sizes, members
from shortlist.classifiers.reporting.progress import Progress
from tests.classifiers.rows import accuracy, without_llm
from tests.classifiers.tagged_rows import WordEncoder, tagged, words_of

SEVERAL = Settings(several=True)
NONE = join_tags([])


def test_a_model_has_the_single_tags_and_gives_sets_that_it_never_saw(tag_model):
    assert tag_model.labels == [f"tag {tag}" for tag in range(5)]
    assert 0.8 < tag_model.report["accuracy"] < tag_model.report["micro_f1"] < 1
    assert tag_model.report["macro_f1"] == pytest.approx(tag_model.report["micro_f1"], abs=0.02)
    three = tag_model.labels[:3]
    text = " ".join(word for tag in three for word in words_of(tag)[:2])
    classifier = without_llm(tag_model)
    assert classifier.predict([text])[0].label == join_tags(three)
    assert classifier.predict([]) == []


def test_words_are_marked_for_each_tag(tag_model):
    words = [words_of("tag 0")[0], *words_of("filler 0"), words_of("tag 1")[0]]
    shown = without_llm(tag_model).explain(" ".join(words), join_tags(["tag 0", "tag 1"]))
    assert {words[0], words[-1]} <= {shown.text[start:end] for start, end in shown.words}
    assert without_llm(tag_model).explain(" ".join(words), NONE).words == []


def test_a_saved_model_answers_the_same_in_any_batch():
    encoder, texts = WordEncoder(), tagged(40, seed=1)[0]
    model, file = fit(*tagged(90), SEVERAL, encoder=encoder), io.BytesIO()
    assert model.encoder
    model.save(file)
    file.seek(0)
    loaded = without_llm(Fitted.load(file, lambda _: encoder))
    assert [loaded.predict([text])[0] for text in texts] == without_llm(model).predict(texts)


def test_one_tag_is_a_yes_or_no_and_no_is_not_unfamiliar():
    rows = {"tags": 1, "sizes": (0, 0, 1), "signal": 1}
    classifier = without_llm(fit(*tagged(600, **rows), SEVERAL))
    texts, labels = tagged(300, seed=1, **rows)
    predictions = classifier.predict(texts)
    assert accuracy(predictions, labels) > 0.98
    assert np.mean([not each.review_reason for each in predictions if each.label == NONE]) > 0.8


@pytest.mark.parametrize("encoder", [None, WordEncoder()])
def test_two_rows_and_a_decision_give_a_model(encoder):
    texts, labels = ["late parcel", "broken and late"], [join_tags("a"), join_tags("ab")]
    decisions = [Decision("good morning", NONE), Decision("noise", None)]
    for model in (
        fit(texts, labels, SEVERAL, encoder=encoder),
        fit(texts, labels, SEVERAL, encoder=encoder, decisions=decisions),
        fit([], [], SEVERAL, encoder=encoder, decisions=[*map(Decision, texts, labels)]),
    ):
        predictions = without_llm(model).predict(texts)
        assert [each.label for each in predictions] == labels
        assert all(each.review_reason for each in predictions)
        assert model.report["micro_f1"] is None


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        ([NONE, NONE], {}, "Every row says “No tags”"),
        ([join_tags("ab")] * 2, {}, "Every row says “a, b”"),
        (["a", NONE], {}, "must be a set"),
        ([join_tags("a"), NONE], {"several": False}, "none may be"),
        ([join_tags(map(str, range(2001))), NONE], {}, "2,001 different labels"),
        ([join_tags("a"), NONE], {"preset": "cicle"}, "only one label"),
    ],
)
def test_refusals_name_the_cause(labels, settings, message):
    with pytest.raises(TrainingError, match=message):
        fit(["one", "two"], labels, Settings(**{"several": True} | settings))


def test_a_missing_and_a_stray_tag_are_doubted_and_the_newest_rows_measured():
    texts, labels = tagged(400, sizes=(1, 2), signal=1)
    true = labels.copy()
    short = next(row for row, label in enumerate(labels) if len(split_tags(label)) == 2)
    long = next(row for row, label in enumerate(labels) if label == join_tags(["tag 0"]))
    labels[short], labels[long] = (
        join_tags(split_tags(true[short])[:1]),
        join_tags(["tag 0", "tag 1"]),
    )
    dates = [datetime(2020, 1, 1, tzinfo=UTC) + timedelta(day) for day in range(400)]
    model = fit(texts, labels, SEVERAL, dates=dates)
    assert {(row, label) for row, label, _ in model.doubts[:2]} == {
        (row, true[row]) for row in (short, long)
    }
    assert model.report["newest"]["accuracy"] > 0.9


def test_long_texts_are_divided_and_keep_all_their_tags():
    def lengthened(texts):
        return [f"Hello there.\n{text}.\nThat is all for today." for text in texts]

    (texts, labels), (new, true) = tagged(150, signal=1), tagged(60, seed=1, signal=1)
    model = fit(lengthened(texts), labels, SEVERAL, encoder=WordEncoder())
    assert accuracy(without_llm(model).predict(lengthened(new)), true) > 0.85


def test_fine_tuning_is_given_a_column_for_each_tag(monkeypatch):
    shapes = []

    def fine_tune(encoder, texts, targets, progress, seed):
        shapes.append((targets.shape[1], targets.dtype, len(targets) == len(texts)))
        return encoder

    monkeypatch.setattr(thorough, "fine_tune", fine_tune)
    model = fit(*tagged(200), Settings(several=True, effort="thorough"), encoder=WordEncoder())
    assert shapes == [(5, bool, True)]
    assert model.report["fine_tuning"]["accuracy_after"] > 0.6


def test_very_many_tags_are_learnt_together(monkeypatch):
    monkeypatch.setattr(svm, "MANY_LABELS", 2)
    texts, labels = tagged(100, seed=1, signal=1)
    model = fit(*tagged(200, signal=1), SEVERAL)
    assert accuracy(without_llm(model).predict(texts), labels) > 0.9


def test_left_out_scores_are_those_of_a_stage_without_the_group():
    random = np.random.default_rng(0)
    layers = random.normal(size=(40, 1, 8)).astype(np.float32)
    layers[20:] = -layers[:20]  # so that leaving a pair out does not move the mean
    truths, groups = from_members(random.random((40, 3)) < 0.4), np.arange(40) % 20

    def stage(rows):
        smoothing = semantic.Smoothing(2.0, 0.1)
        return semantic.fit_semantic(
            layers[rows], truths[rows], groups[rows], smoothing, True, Progress()
        )

    left_out = stage(groups >= 0)[1]
    for group in range(5):
        without = stage(groups != group)[0].score(layers[groups == group])
        for name in ("ridge", "nearest", "centre"):
            expected = getattr(without, name)
            assert getattr(left_out, name)[groups == group] == pytest.approx(expected, abs=0.01)


def test_the_smallest_balanced_subset_has_every_tag():
    for seed in range(30):
        found = np.random.default_rng(seed).random((60, 8)) < np.geomspace(0.02, 0.6, 8)
        found = found[:, found.any(axis=0)]
        truths = from_members(found)
        assert (members(truths, found.shape[1]) == found).all()
        assert label_sizes(truths[balanced_subset(truths, found.shape[1])], found.shape[1]).all()
