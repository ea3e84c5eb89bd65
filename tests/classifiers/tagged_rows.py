"""Synthetic texts with tags."""

import random

from shortlist.classifiers import join_tags, split_tags
from tests.classifiers.rows import MadeUpEncoder, NoiseEncoder


class WordEncoder(MadeUpEncoder):
    name = address = digest = "words"

    def vector(self, text):
        return sum(map(NoiseEncoder().vector, text.split() or [""]))


def words_of(tag):
    spelling = random.Random(tag)
    return ["".join(spelling.choices("abcdefghijklmnop", k=5)) for _ in range(4)]


def tagged(count, seed=0, tags=5, sizes=(0, 1, 1, 2, 2), signal=0.93):
    """Each tag of a text shows in two words, or else in one that all tags share."""
    chance, filler = random.Random(seed), [w for n in range(15) for w in words_of(f"filler {n}")]
    texts, labels = [], []
    for _ in range(count):
        own = [f"tag {tag}" for tag in chance.sample(range(tags), chance.choice(sizes))]
        words = chance.choices(filler, k=4)
        for tag in own:
            words += chance.choices(words_of(tag), k=2) if chance.random() < signal else ["vague"]
        chance.shuffle(words)
        texts.append(" ".join(words))
        labels.append(join_tags(own))
    return texts, labels


def is_covered(prediction, label):
    return {*split_tags(prediction.label)} ^ {*split_tags(label)} <= {*prediction.shortlist}
