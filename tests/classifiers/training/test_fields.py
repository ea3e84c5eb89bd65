import io
import random
from collections import Counter

import pytest

from shortlist.classifiers import FieldRows, Fitted, Settings, fit_fields, predict_fields
from tests.classifiers.rows import MadeUpEncoding, NoiseEncoder, accuracy, synthetic, without_llm


def tickets(count, seed):
    """Twelve topics under three teams, and a mood that has nothing to do with either."""
    texts, topics = synthetic(count, seed, labels=12, signal=0.35)
    moods = random.Random(seed).choices(["calm", "cross"], k=count)
    teams = [f"team {int(topic.split()[1]) % 3}" for topic in topics]
    return [f"{text} {mood}" for text, mood in zip(texts, moods, strict=True)], [
        topics,
        moods,
        teams,
    ]


TEXTS, LABELS = tickets(900, 0)
NEW, TRUE = tickets(600, 1)


@pytest.fixture(scope="module")
def fits():
    return fit_fields(TEXTS, [FieldRows(labels, Settings()) for labels in LABELS])


def answers(fits, texts=NEW, **settings):
    return predict_fields([without_llm(fitted, **settings) for fitted in fits], texts)


def test_a_field_is_found_under_the_one_that_it_settles(fits):
    assert [fitted.parent for fitted in fits] == [2, None, None]
    assert sorted(without_llm(fits[0]).link.pairs["team 1"]) == [
        "label 1",
        "label 10",
        "label 4",
        "label 7",
    ]


def test_no_answer_or_shortlist_holds_a_pair_that_cannot_occur(fits):
    topics, _, teams = answers(fits, target_coverage=0.999)

    for topic, team in zip(topics, teams, strict=True):
        under = {f"team {int(label.split()[1]) % 3}" for label in (topic.label, *topic.shortlist)}
        assert under == {team.label}
        assert topic.confidence <= team.confidence


def test_the_parent_can_be_accepted_while_the_child_is_not_and_both_promises_hold(fits):
    topics, _, teams = answers(fits, target_accuracy=0.85)

    both = zip(topics, teams, strict=True)
    assert any(topic.review_reason and not team.review_reason for topic, team in both)
    for predictions, labels in ((topics, TRUE[0]), (teams, TRUE[2])):
        taken = [
            pair for pair in zip(predictions, labels, strict=True) if not pair[0].review_reason
        ]
        assert accuracy(*zip(*taken, strict=True)) >= 0.85


def test_a_nested_field_refuses_to_answer_alone(fits):
    assert without_llm(fits[1]).predict(NEW) == answers(fits)[1]
    for fitted in (fits[0], fits[2]):
        with pytest.raises(ValueError, match="predict_fields"):
            without_llm(fitted).predict(NEW)


def test_answers_are_the_same_after_loading_and_in_any_batch(fits):
    def reloaded(fitted):
        fitted.save(file := io.BytesIO())
        return Fitted.load(file, None)

    together, alone = answers(fits), answers([*map(reloaded, fits)], NEW[7:8])

    assert alone == [each[7:8] for each in together]


def test_a_field_learns_from_the_rows_that_have_it_and_a_text_is_encoded_once():
    encoded = Counter()

    class Counting(NoiseEncoder):
        def begin(self, texts):
            encoding = MadeUpEncoding(texts, self.vector)
            layers = encoding.layers
            encoding.words = lambda: layers(range(len(texts)))
            encoding.layers = lambda rows: (
                encoded.update(texts[row] for row in rows) or layers(rows)
            )
            return encoding

    moods = [mood if row % 2 else None for row, mood in enumerate(LABELS[1][:60])]
    fields = [FieldRows(LABELS[2][:60], Settings()), FieldRows(moods, Settings())]

    fits = fit_fields(TEXTS[:60], fields, encoder=Counting())
    answers(fits, NEW[:50])

    assert [fitted.report["rows"] for fitted in fits] == [60, 30]
    assert {encoded[text] for text in TEXTS[:60]} == {1}
    assert max(encoded[text] for text in NEW[:50]) == 1
