"""Which texts of labelled files are fitted, and which are held out."""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from shortlist.classifiers.data.labelled import Labelled
from shortlist.classifiers.data.truths import pairs

NOT_IN_TRAINING, FITTED, HELD_OUT = 0, 1, 2
HELD_OUT_SHARE = 0.2
FEWEST_GROUPS = 225  # a fifth is 45, and fewer cannot certify 95% even without an error
FEWEST_TEXTS_PER_LABEL = 15  # below this mean, holding texts out costs points of accuracy


@dataclass(frozen=True, eq=False)
class HeldOutSplit:
    """The side of each text of a Labelled. Every array has an entry for each text."""

    groups: np.ndarray  # the texts with one key were drawn together
    drawn: np.ndarray  # chosen by chance to be evidence
    # Drawn, but fitted because a label would otherwise have no text to be learnt from. They stay
    # evidence, scored out of fold: leaving them out would hide the errors on rare labels.
    reclaimed: np.ndarray

    @property
    def held_out(self) -> np.ndarray:
        return self.drawn & ~self.reclaimed


def split_by_hash(labelled: Labelled, seed: int) -> HeldOutSplit:
    """Hold out the groups whose salted hash falls under a share.

    The share only shrinks as data grow. So once any group is held out, a fitted one stays fitted.
    """
    keys, group_of, sizes = np.unique(labelled.groups, return_inverse=True, return_counts=True)
    enough_texts = len(labelled) >= FEWEST_TEXTS_PER_LABEL * len(labelled.names)
    if len(keys) < FEWEST_GROUPS or not enough_texts:
        nothing = np.zeros(len(labelled), dtype=bool)
        return HeldOutSplit(labelled.groups, nothing, nothing)
    wanted = min(HELD_OUT_SHARE * len(keys), max(1500, len(keys) / 10), 10_000)
    chances = np.array([_chance(key, seed) for key in keys.tolist()])
    drawn = np.flatnonzero(chances[group_of] < wanted / len(keys))
    smallest_first = drawn[np.argsort(sizes[group_of[drawn]], kind="stable")]
    return _keeping_every_label(labelled, labelled.groups, smallest_first)


def split_by_label(labelled: Labelled, seed: int) -> HeldOutSplit:
    """CICLe's split: every label gives a fifth of its texts, rounded at random."""
    random = np.random.default_rng(seed)
    shuffled = random.permutation(len(labelled))
    by_label = shuffled[np.argsort(labelled.commonest[shuffled], kind="stable")]
    steps = np.floor(random.random() + HELD_OUT_SHARE * np.arange(len(labelled) + 1))
    return _keeping_every_label(labelled, labelled.keys, by_label[np.diff(steps) > 0])


def _chance(group: int, seed: int) -> float:
    """A number from 0 to 1. Stored projects rely on it for their groups to keep their side."""
    digest = blake2b(f"{seed} {group}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "big") / 2**64


def _keeping_every_label(labelled: Labelled, groups: np.ndarray, drawn: np.ndarray) -> HeldOutSplit:
    """For a label with no text left, reclaim the group of its first text in `drawn`."""
    truths = labelled.positions_in(labelled.names)[labelled.commonest]
    is_drawn = np.zeros(len(labelled), dtype=bool)
    is_drawn[drawn] = True
    places, labels = pairs(truths[drawn])
    orphans = ~np.isin(labels, truths[~is_drawn])
    firsts = drawn[places[orphans][np.unique(labels[orphans], return_index=True)[1]]]
    return HeldOutSplit(groups, is_drawn, np.isin(groups, groups[firsts]))
