import io
import json

import numpy as np
import pytest

from shortlist.classifiers import ModelFileError
from shortlist.classifiers.labelling import MOST_TEXTS, Neighbourhood, guess
from tests.classifiers.rows import NoiseEncoder, synthetic

TEXTS, LABELS = synthetic(200, signal=0.9)


def saved(sample):
    file = io.BytesIO()
    sample.save(file)
    return io.BytesIO(file.getvalue())


@pytest.mark.parametrize("encoder", [None, NoiseEncoder()])
def test_a_loaded_neighbourhood_guesses_the_same(encoder):
    built = Neighbourhood.build(TEXTS, encoder)
    loaded = Neighbourhood.load(saved(built), {"noise": encoder}.get)
    labels, answers = dict.fromkeys(LABELS, ""), dict(enumerate(LABELS[:20]))
    first, second = (
        guess(each, labels, answers, copies=[1] * 200, total_rows=200, target=0.95)
        for each in (built, loaded)
    )
    assert (first.predictions(), first.ask) == (second.predictions(), second.ask)


def test_a_file_that_cannot_be_used_says_why():
    file = saved(Neighbourhood.build(TEXTS, NoiseEncoder()))
    with pytest.raises(ModelFileError, match="damaged"):
        Neighbourhood.load(io.BytesIO(file.getvalue()[:500]), None)
    changed = NoiseEncoder()
    changed.digest = "other"
    with pytest.raises(ModelFileError, match="have changed"):
        Neighbourhood.load(file, lambda _: changed)
    newer = io.BytesIO()
    np.savez(newer, outline=np.frombuffer(json.dumps({"format_version": 9}).encode(), np.uint8))
    with pytest.raises(ModelFileError, match="format 9"):
        Neighbourhood.load(newer, None)


@pytest.mark.parametrize(
    "script", [{}, {"alphabet": "天地玄黄宇宙洪荒日月盈昃辰宿列张", "space": ""}]
)
def test_ngrams_alone_join_texts_of_one_label(script):
    texts, labels = synthetic(200, signal=0.9, **script)
    ones, others = Neighbourhood.build(texts, None).links.nonzero()
    assert (ones != others).all()
    assert (np.array(labels)[ones] == np.array(labels)[others]).mean() > 0.9


@pytest.mark.parametrize("count", [0, MOST_TEXTS + 1])
def test_a_sample_of_the_wrong_size_is_refused(count):
    with pytest.raises(ValueError, match="from 1 to"):
        Neighbourhood.build(["text"] * count, None)


def test_progress_rises_to_the_end():
    seen = []
    Neighbourhood.build(TEXTS, NoiseEncoder(), lambda _, done: seen.append(done))
    assert seen == sorted(seen)
    assert seen[-1] == 1
