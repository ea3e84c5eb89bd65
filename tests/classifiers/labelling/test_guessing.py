import random

import numpy as np
import pytest

from shortlist.classifiers.labelling import Neighbourhood, guess
from shortlist.classifiers.labelling.asking import check_rows
from shortlist.classifiers.labelling.estimates import Unanswered
from shortlist.classifiers.labelling.forecast import Course, forecast
from shortlist.classifiers.promise.ladder import early_checks_due
from tests.classifiers.rows import NoiseEncoder, accuracy, sample, synthetic

TEXTS, LABELS = synthetic(2000, signal=0.7)
NAMES = sorted(set(LABELS))


@pytest.fixture(scope="module")
def easy():
    return Neighbourhood.build(TEXTS, None)


def guessed(texts, names, answers, copies=None):
    copies = copies or [1] * len(texts)
    labels = names if isinstance(names, dict) else dict.fromkeys(names, "")
    checks = {row: answers[row] for row in check_rows(len(texts)).tolist() if row in answers}
    sizes = {"copies": copies, "total_rows": sum(copies)}
    return guess(texts, labels, answers, **sizes, target=0.95, checks=checks)


def answer(texts, names, said, batches):
    answers = {}
    guesses = guessed(texts, names, answers)
    for batch in batches:
        if not guesses.audit_now:
            due = check_rows(len(texts))[: early_checks_due(len(answers) + batch)].tolist()
            asked = [row for row in (*due, *guesses.ask) if row not in answers]
            answers |= {row: said[row] for row in asked[:batch]}
            guesses = guessed(texts, names, answers)
    left = [row for row in range(len(texts)) if row not in answers]
    predictions = guesses.predictions()
    return guesses, [predictions[row] for row in left], [said[row] for row in left]


def confidence(predictions):
    return np.mean([each.confidence for each in predictions])


def test_names_or_descriptions_alone_label_most_texts(encoder):
    texts, labels = (each[::5] for each in sample("train"))
    tickets = Neighbourhood.build(texts, encoder)
    assert accuracy(guessed(tickets, labels, {}).predictions(), labels) > 0.6
    codes = {label: f"K{number}" for number, label in enumerate(sorted(set(labels)))}
    described = guessed(tickets, {code: label for label, code in codes.items()}, {})
    assert accuracy(described.predictions(), [codes[label] for label in labels]) > 0.6


def test_an_easy_file_comes_to_its_audit_early_even_with_meaningless_names(easy):
    assert not guessed(easy, NAMES, {}).audit_now
    guesses, predictions, truths = answer(easy, NAMES, LABELS, [20] * 5 + [50] * 8)
    assert guesses.audit_now
    assert len(truths) > 1600
    assert accuracy(predictions, truths) > 0.96
    assert confidence(predictions) == pytest.approx(accuracy(predictions, truths), abs=0.03)
    assert 30 < guesses.answers_left < 500


def test_answers_that_follow_nothing_earn_no_confidence(easy):
    said = random.Random(0).choices(NAMES, k=len(TEXTS))
    guesses, predictions, truths = answer(easy, NAMES, said, [100, 200, 200, 200])
    assert confidence(predictions) < 0.35
    assert not guesses.audit_now
    # The target allows 100 wrong rows in the file.
    assert guesses.answers_left > 0.9 * (len(truths) - 100)


def test_checks_are_judged_before_they_teach_and_correct_the_confidence(easy):
    drawn = check_rows(len(easy)).tolist()
    taught = {row: LABELS[row] for row in range(100) if row not in drawn}
    right, wrong = (
        guessed(easy, NAMES, taught | said)
        for said in ({row: LABELS[row] for row in drawn}, dict.fromkeys(drawn, NAMES[0]))
    )
    sure, unsure = (
        confidence(np.delete(x.predictions(), [*taught, *drawn])) for x in (right, wrong)
    )
    assert unsure < 0.5 < 0.9 < sure
    assert wrong.accuracy.high < 0.5 < 0.85 < right.accuracy.low
    assert guessed(easy, NAMES, taught).accuracy is None


def test_a_target_that_takes_most_of_the_file_comes_with_a_nearer_one(easy):
    chance = random.Random(0)
    said = [chance.choice(NAMES) if chance.random() < 0.4 else label for label in LABELS]
    hard, plain = (answer(easy, NAMES, each, [100, 100])[0].outlook for each in (said, LABELS))
    assert hard["is_far"]
    assert 0.5 <= hard["nearer_target"] <= 0.8
    assert "is_far" not in plain


def test_the_first_questions_reach_every_label_and_a_common_text(easy):
    assert {LABELS[row] for row in guessed(easy, NAMES, {}).ask[:12]} == set(NAMES)
    common = next(row for row in range(2000) if row not in check_rows(2000))
    copies = [3000 if row == common else 1 for row in range(2000)]
    assert common in guessed(easy, NAMES, {}, copies).ask[:3]


def test_texts_like_those_that_no_label_fits_are_not_trusted(easy):
    answers = {row: None if LABELS[row] == NAMES[0] else LABELS[row] for row in range(200)}
    predictions = guessed(easy, NAMES[1:], answers).predictions()
    strangers = np.array(LABELS) == NAMES[0]
    assert confidence(np.array(predictions)[strangers]) < 0.2
    assert confidence(np.array(predictions)[~strangers]) > 0.85


@pytest.mark.parametrize("seed", range(30))
def test_any_small_sample_gives_well_formed_guesses(seed):
    chance = random.Random(seed)
    count = chance.choice([1, 2, 3, 25, 130])
    texts = Neighbourhood.build(["?", "🙂", *TEXTS][:count], chance.choice([None, NoiseEncoder()]))
    names = [f"name {number}" for number in range(chance.choice([1, 2, 9]))]
    rows = chance.sample(range(count), chance.choice([0, count // 2, count - 1, count]))
    answers = {row: chance.choice([*names, None]) for row in rows}
    copies = chance.choices([1, 40], k=count)
    guesses = guessed(texts, names, answers, copies)
    left = set(range(count)) - set(rows)
    assert sorted(guesses.ask) == sorted(left - set(check_rows(count)))
    assert 0 <= guesses.answers_left <= len(left)
    assert left or guesses.audit_now
    if figures := guesses.accuracy:
        answered = sum(copies[row] for row in rows) / sum(copies)
        assert answered - 1e-4 <= figures.low <= figures.estimate <= figures.high <= 1
    predictions = guesses.predictions()
    for row, each in enumerate(predictions):
        shares = list(each.probabilities.values())
        assert shares == sorted(shares, reverse=True)
        assert 0 <= each.confidence == shares[0] <= sum(shares) <= 1.00001
        assert each.label == each.shortlist[0] == (answers.get(row) or each.label)
    assert (
        guessed(texts, names, dict(reversed(answers.items())), copies).predictions() == predictions
    )


@pytest.mark.parametrize(
    ("names", "answers", "message"),
    [([], {}, "one label"), (NAMES, {2000: None}, "no text 2,000"), (NAMES, {0: "x"}, "“x”")],
)
def test_wrong_arguments_are_named(easy, names, answers, message):
    with pytest.raises(ValueError, match=message):
        guessed(easy, names, answers)


def test_a_larger_file_is_worth_more_learning_but_not_without_end():
    chances = np.repeat([0.99, 0.6], [9000, 1500])

    def outlook(answers, rows_left):
        ones = np.ones(10_500)
        inside, outside = (Unanswered(chances, ones, x * ones) for x in (1, rows_left / 10_500 - 1))
        return forecast(Course(inside, outside, answers, 0, rows_left + answers), 0.95)

    assert not outlook(1000, 1_000_000).audit_now
    assert outlook(1000, 1_000_000).answers_left > outlook(1000, 10_500).answers_left
    assert outlook(5000, 1_000_000).audit_now
