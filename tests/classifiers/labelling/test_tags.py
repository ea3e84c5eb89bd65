import numpy as np
import pytest

from shortlist.classifiers import is_tags, join_tags
from shortlist.classifiers.labelling import Neighbourhood, guess
from tests.classifiers.rows import accuracy
from tests.classifiers.tagged_rows import tagged


def guessing(texts, tags):
    sample, names = Neighbourhood.build(texts, None), {f"tag {tag}": "" for tag in range(tags)}
    sizes = {"copies": [1] * len(texts), "total_rows": len(texts)}
    return lambda answers: guess(sample, names, answers, **sizes, target=0.9, several=True)


@pytest.mark.parametrize(("tags", "sizes"), [(5, (0, 1, 2)), (1, (0, 0, 1))])
def test_a_labelling_from_nothing_comes_to_its_audit(tags, sizes):
    texts, labels = tagged(600, tags=tags, sizes=sizes, signal=1)
    guessed, answers = guessing(texts, tags), {}
    while not (guesses := guessed(answers)).audit_now:
        assert not answers.keys() & guesses.ask
        answers |= {row: labels[row] for row in guesses.ask[:50]}
    predictions = guesses.predictions()
    assert len(answers) <= 300
    assert all(is_tags(each.label) for each in predictions)
    assert all(
        (predictions[row].label, predictions[row].confidence) == (labels[row], 1) for row in answers
    )
    assert accuracy(predictions, labels) > 0.93
    confidence = np.mean([each.confidence for each in predictions])
    assert confidence == pytest.approx(accuracy(predictions, labels), abs=0.08)


def test_answers_are_sets_of_the_known_tags():
    guessed = guessing(["late parcel", "broken lid"], 2)
    assert guessed({0: None}).predictions()[0].label == join_tags([])
    with pytest.raises(ValueError, match="“other” is not one of"):
        guessed({0: join_tags(["tag 0", "other"])})
    with pytest.raises(ValueError, match="must be sets"):
        guessed({0: "tag 0"})
