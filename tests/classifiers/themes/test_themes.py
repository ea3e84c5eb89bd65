import random
import string
from types import SimpleNamespace

import numpy as np
import pytest

from shortlist.classifiers.selectors.pool import Pool
from shortlist.classifiers.themes.grouping import MOST_GROUPS, find_themes
from shortlist.classifiers.themes.subjects import Candidate, new_subjects
from tests.classifiers.rows import MadeUpEncoder


class WordEncoder(MadeUpEncoder):
    """Gives each word a direction. Like a real encoder's, all its vectors lean one way."""

    def vector(self, text):
        return sum(map(self._of, text.split()), np.ones(256))

    def _of(self, word):
        return np.random.default_rng(list(word.encode())).normal(size=256)


ENCODERS = pytest.mark.parametrize("encoder", [None, WordEncoder()], ids=["spelling", "meaning"])


def about(subject, count):
    rng = random.Random(subject)
    noise = (
        ["".join(rng.choices(string.ascii_lowercase, k=7)) for _ in range(2)] for _ in range(count)
    )
    return [" ".join([subject, *words]) for words in noise]


@ENCODERS
def test_subjects_are_found_the_largest_first_and_scattered_texts_left_out(encoder):
    texts = about("wedding cake", 10) + about("broken bicycle", 20) + about("", 30)

    themes = find_themes(texts, encoder)

    assert [sorted(theme.members) for theme in themes] == [[*range(10, 30)], [*range(10)]]
    assert [theme.words for theme in themes] == [["broken", "bicycle"], ["wedding", "cake"]]
    assert themes == find_themes(texts, encoder)


@ENCODERS
def test_a_subject_that_is_most_of_the_texts_stays_whole(encoder):
    [theme] = find_themes(about("please bake our wedding cake", 150) + about("", 30), encoder)

    assert sorted(theme.members) == [*range(150)]


@ENCODERS
def test_the_most_typical_text_comes_first(encoder):
    texts = [*about("wedding cake", 10), "wedding cake", *about("", 10)]

    assert find_themes(texts, encoder)[0].members[0] == 10


@ENCODERS
@pytest.mark.parametrize(
    "texts",
    [[], [""], ["one"], ["a", "a"], ["", " ", "🙂", "!"], ["same"] * 50, about("", 200)],
    ids=len,
)
def test_everything_puts_each_text_in_one_group(encoder, texts):
    themes = find_themes(texts, encoder, everything=True)

    assert sorted(member for theme in themes for member in theme.members) == [*range(len(texts))]
    assert len(themes) <= MOST_GROUPS


def test_everything_finds_the_groups_of_texts_that_are_only_faintly_alike():
    rng = random.Random(0)
    subjects = [" ".join(about(name, 40)).split() for name in "ABCD"]
    texts = [
        " ".join(rng.sample(words, 4))
        + " "
        + " ".join(about(f"{words[0]}{n}", 3)[0].split()[1:] * 3)
        for words in subjects
        for n in range(30)
    ]

    themes = find_themes(texts + ["the same again"] * 5, None, everything=True)

    assert 4 <= len(themes) <= 25
    assert sum(max(np.bincount(np.array(t.members) // 30)) for t in themes) >= 100


@pytest.mark.parametrize(
    ("texts", "word"),
    [
        (["我要申请退款", "怎么申请退款", "我要退款", "退款申请", "还没退款"], "退款"),
        (["मेरा रिफंड कहाँ है", "मुझे रिफंड चाहिए", "रिफंड कब आएगा"], "रिफंड"),
        (["Где мой возврат?", "Хочу оформить возврат", "Возврат не пришёл"], "возврат"),
    ],
)
def test_words_are_told_in_any_script(texts, word):
    assert find_themes(texts + about("", 5), None)[0].words[0] == word


def rows(subject, novelties, confidence=0.7, **said):
    texts = about(subject, len(novelties))
    return [Candidate(*pair, confidence, **said) for pair in zip(texts, novelties, strict=True)]


def test_a_theme_is_new_if_no_training_rows_are_like_it():
    encoder, taught = WordEncoder(), about("known label", 40)[20:]
    pool = Pool.fit(taught, ["known"] * 20, encoder.encode(taught))
    candidates = [
        *rows("wedding cake", [0.85] * 10),
        *rows("known label", [0.85] * 20),
        *[Candidate("one common text", 0.85, 0.7)] * 10,
        *rows("new wording", [0.85] * 10, confidence=0.95),
    ]

    [subject] = new_subjects(candidates, SimpleNamespace(vectors=encoder.encode, pool=pool))

    assert subject.words == ["wedding", "cake"]


def test_a_theme_is_new_by_its_novelty_or_by_what_people_said(lexical):
    candidates = [
        *rows("partly unfamiliar", [0.99] * 3 + [0.9] * 9),
        *rows("answered none", [0.2] * 6, none_fits=True),
        *rows("known label", [0.99] * 2 + [0.75] * 9),
        *[Candidate("", 1.0, 0.1)] * 10,
    ]

    assert [theme.words for theme in new_subjects(candidates, lexical)] == [
        ["partly", "unfamiliar"],
        ["answered", "none"],
    ]
