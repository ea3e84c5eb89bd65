import io
import json
import random
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from shortlist.classifiers import (
    REVIEW_REASONS,
    Classifier,
    Fitted,
    ModelFileError,
    Policy,
    Settings,
    fit,
    model_file,
)
from tests.classifiers.rows import sample, synthetic, without_llm

STRANGERS = [
    "",
    "🙂🙂🙂",
    "xqzv jjkw ppfh",
    "Η γάτα κοιμάται στον καναπέ",
    "Which planet has the largest volcano?",
    "The midfielder scored twice in the cup final.",
]


def saved(fitted):
    file = io.BytesIO()
    fitted.save(file)
    file.seek(0)
    return file


def test_a_text_scores_the_same_alone_in_any_batch_and_in_any_thread(tickets):
    texts = sample("test")[0][:60] + STRANGERS
    together = tickets.base.score(texts)
    order = random.Random(0).sample(range(len(texts)), len(texts))

    shuffled = tickets.base.score([texts[row] for row in order])
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda text: tickets.base.score([text]), texts))

    assert (shuffled.probabilities == together.probabilities[order]).all()
    assert (np.vstack([each.probabilities for each in alone]) == together.probabilities).all()
    assert [each.novelty[0] for each in alone] == together.novelty.tolist()


@pytest.mark.parametrize("preset", ["auto", "cicle", "meta-sel"])
def test_a_saved_model_gives_the_same_answers_and_questions(preset, tickets, encoder):
    fitted = tickets if preset == "auto" else fit(*sample("test"), Settings(preset))
    before, texts = without_llm(fitted), sample("train")[0][:20] + STRANGERS

    loaded = Fitted.load(saved(fitted), lambda name: encoder)
    after = Classifier(loaded, Policy.from_json(json.loads(json.dumps(before.policy.to_json()))))

    predictions = before.predict(texts)
    assert after.predict(texts) == predictions
    assert after.questions(texts, predictions) == before.questions(texts, predictions)
    assert (loaded.report, loaded.suspects) == (fitted.report, fitted.suspects)
    assert without_llm(loaded).policy == before.policy


def test_a_model_refuses_other_encoder_weights(tickets):
    with pytest.raises(ModelFileError, match="have changed"):
        Fitted.load(saved(tickets), lambda name: SimpleNamespace(name=name, digest="other"))


def test_a_damaged_pickled_or_newer_file_is_refused(lexical, monkeypatch):
    pickled = io.BytesIO()
    with zipfile.ZipFile(pickled, "w") as archive, archive.open("outline.npy", "w") as entry:
        np.save(entry, np.array([{"format_version": 1}]), allow_pickle=True)
    for content in (b"", saved(lexical).read()[:-1000], pickled.getvalue()):
        with pytest.raises(ModelFileError, match="damaged"):
            Fitted.load(io.BytesIO(content), load_encoder=None)

    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 99)
        newer = saved(lexical)
    with pytest.raises(ModelFileError, match="format 99"):
        Fitted.load(newer, load_encoder=None)


def test_strangers_go_to_review_even_when_every_known_row_is_accepted(tickets):
    classifier = without_llm(tickets, target_accuracy=0.6)

    reasons = [each.review_reason for each in classifier.predict(STRANGERS)]
    known = [each.review_reason for each in classifier.predict(sample("test")[0])]

    assert set(reasons) == {"unfamiliar"} <= set(REVIEW_REASONS)
    assert known.count("") > 0.92 * len(known)


def test_strangers_go_to_review_without_an_encoder(lexical):
    predictions = without_llm(lexical, target_accuracy=0.6).predict(STRANGERS)

    assert {each.review_reason for each in predictions} == {"unfamiliar"}


def test_only_rows_that_their_words_do_not_settle_are_encoded(tickets):
    asked = []

    def encode_layers(texts):
        asked.extend(texts)
        return tickets.encoder.encode_layers(texts)

    spy = SimpleNamespace(encode_layers=encode_layers, encode_words=tickets.encoder.encode_words)
    base = replace(tickets.base, second=replace(tickets.base.second, encoder=spy, skip_from=0.9))
    # The last is clear from its known words, but most of its words are new.
    texts = [
        "Please cancel my order.",
        "hmm, what now?",
        "cancel order zxqv wkjh qqpl xjvw kkzq vvqj",
    ]

    base.score(texts)

    assert asked == texts[1:]


def test_the_papers_presets_mark_all_but_single_label_shortlists():
    fitted, texts = fit(*synthetic(600), Settings("cicle")), synthetic(300, seed=1)[0]
    wide, tight = without_llm(fitted), without_llm(fitted, target_coverage=0.5)

    predictions = wide.predict(texts) + tight.predict(texts)

    assert wide.policy.promised_accuracy is None
    assert {(min(len(each.shortlist), 2), each.review_reason) for each in predictions} == {
        (0, "empty_shortlist"),
        (1, ""),
        (2, "several_labels"),
    }
    assert all(each.label == next(iter(each.probabilities)) for each in predictions)


def test_per_class_calibration_names_the_labels_too_thin_for_it():
    texts, labels = synthetic(800)
    fitted = fit(texts, ["thin"] * 20 + labels[20:], Settings("cicle"))

    classifier = without_llm(fitted, per_class=True)

    assert classifier.policy.report["shortlists"]["always_shortlisted"] == ["thin"]
    assert all("thin" in each.shortlist for each in classifier.predict(texts[:50]))


def test_the_queue_puts_errors_first(lexical):
    texts, labels = synthetic(1000, seed=1)
    pairs = zip(without_llm(lexical).predict(texts), labels, strict=True)

    wrong = [each.label != label for each, label in sorted(pairs, key=lambda p: -p[0].priority)]

    assert np.mean(wrong[:200]) > 3 * np.mean(wrong[200:])


def test_a_large_run_of_like_rows_raises_no_alarm(lexical):
    classifier = without_llm(lexical)

    for count in (5, 30, 10_000):
        assert not classifier.drift(classifier.predict(synthetic(count, seed=count)[0]))["drifted"]


def test_each_kind_of_drift_is_named(lexical):
    classifier = without_llm(lexical)
    texts, labels = synthetic(1000, seed=1)
    runs = {
        "Unfamiliar texts": texts[:850] + synthetic(150, alphabet="qrstuvwxyz")[0],
        "Lower confidence": synthetic(1000, signal=0.25)[0],
        "Mix of labels": [texts[row] for row in range(1000) if labels[row] < "label 2"],
    }

    for name, run in runs.items():
        drift = classifier.drift(classifier.predict(run))

        assert name in [check["name"] for check in drift["checks"] if check["drifted"]]
        assert "promise does not cover" in drift["message"]
