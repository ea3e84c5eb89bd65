import io
import json
import random
import zipfile
from concurrent.futures import ThreadPoolExecutor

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
)
from shortlist.classifiers.model import model_file
from tests.classifiers.rows import NoiseEncoder, sample, synthetic, without_llm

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
    assert (loaded.report, loaded.doubts) == (fitted.report, fitted.doubts)
    assert without_llm(loaded).policy == before.policy


def test_a_model_refuses_other_encoder_weights(tickets):
    with pytest.raises(ModelFileError, match="have changed"):
        Fitted.load(saved(tickets), lambda name: NoiseEncoder())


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


def test_the_queue_puts_errors_first(lexical):
    texts, labels = synthetic(1000, seed=1)
    pairs = zip(without_llm(lexical).predict(texts), labels, strict=True)

    wrong = [each.label != label for each, label in sorted(pairs, key=lambda p: -p[0].priority)]

    assert np.mean(wrong[:200]) > 3 * np.mean(wrong[200:])
