import random

from shortlist.classifiers import Encoders
from shortlist.classifiers.labelling import Neighbourhood, guess
from shortlist.classifiers.labelling.rereading import Reading, reread
from shortlist.classifiers.reporting.progress import Progress
from tests.classifiers.rows import accuracy, sample

NAMES = ["Invoice", "Late delivery", "Sign-in", "Membership"]
FILLER = [
    f"We spent day {day} of our holiday walking along the coast with the dog." for day in range(40)
]


def test_a_request_after_the_encoders_reach_is_found_once_there_are_answers(encoder):
    chance = random.Random(0)
    rows = [row for row in zip(*sample("train"), strict=True) if row[1] in NAMES][:150]
    texts = [" ".join([*chance.sample(FILLER, 19), text]) for text, _ in rows]
    truths, before = [label for _, label in rows], Reading(encoder.name)
    answers = dict(enumerate(truths[:80]))
    reading, again = reread(texts, answers, Encoders.only(encoder), before, Progress())

    def right(read):
        sizes = {"copies": [1] * 150, "total_rows": 150, "target": 0.9}
        guesses = guess(read, dict.fromkeys(NAMES, ""), answers, **sizes)
        return accuracy(guesses.predictions()[80:], truths[80:])

    assert reading.reads != "opening"
    assert right(again) > right(Neighbourhood.build(texts, encoder)) + 0.1


def test_short_texts_are_not_read_again(encoder):
    texts, truths = (each[:100] for each in sample("train"))
    before = Reading(encoder.name)
    found = reread(texts, dict(enumerate(truths)), Encoders.only(encoder), before, Progress())
    assert found == (before, None)
