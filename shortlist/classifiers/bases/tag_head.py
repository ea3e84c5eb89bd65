"""The head of a stage in a field of tags: a sigmoid for each tag, in place of the softmax."""

from dataclasses import dataclass

import numpy as np

from shortlist.classifiers.bases.blend import Head
from shortlist.classifiers.bases.logistic import fit_logistic
from shortlist.classifiers.bases.tag_choosing import Chooser
from shortlist.classifiers.data.sampling import MAX_WEIGHING_SCORES, groups_a_label
from shortlist.classifiers.data.truths import label_sizes, members
from shortlist.classifiers.scores.novelty import NoveltyScale
from shortlist.classifiers.scores.scores import Scores, TagScores

# By the number of features, and then the offset. They matter on tiny sets only.
PRIORS = {1: np.array([4.0, 0.0]), 8: np.array([2.0, 6.0, 0, 0, 2.0, 0, 0, 0, -3.0])}
PRIOR_SPREAD = 2.0
# The margins, the ridge and the centre count more for one tag than for another.
ADJUSTED = (0, 1, 4)
OWN_SPREAD, FEWEST_OWN_ROWS = 0.5, 20
ROWS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class TagHead(Head):
    chooser: Chooser
    measure: int  # the one measure of familiarity that it reads

    def score(self, features: list[np.ndarray], familiarity: np.ndarray) -> Scores:
        novelty = self.scale.novelty(_measured(familiarity, self.measure))
        blocks = []
        for start in range(0, max(len(novelty), 1), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            odds = self.logits([each[rows] for each in features])
            probabilities, given, chances = self.chooser.choose(odds)
            blocks.append(TagScores(probabilities, novelty[rows], given, chances))
        return Scores.join(blocks)


def fit_tag_head(
    features: list[np.ndarray], familiarity: np.ndarray, truths: np.ndarray, groups: np.ndarray
) -> TagHead:
    """Weigh the features of the first rows: for all tags, and then for each that has enough."""
    sizes = np.log(label_sizes(truths))
    sizes -= sizes.mean()
    stacked = np.stack([each[: MAX_WEIGHING_SCORES // len(sizes)] for each in features])
    true = members(truths[: stacked.shape[1]], len(sizes))
    # Out of fold, a tag's only group has just the name to go by, and would flatten the weights.
    learnt = groups_a_label(truths, groups) > 2
    varied = learnt & ~true.all(axis=0)
    adjusted = [at for at in ADJUSTED if at < len(features)] + [len(features)]
    stacked = np.concatenate([stacked, np.ones_like(stacked[:1])])
    stacked[0] += 1  # A margin is measured from -1, where most of them lie.
    prior = np.pad(PRIORS[len(features)], (0, len(adjusted)))
    prior[len(features)] -= prior[0]

    shared = np.concatenate([stacked, stacked[adjusted] * sizes])[:, :, varied]
    found, slopes = np.split(
        fit_logistic(shared, true[:, varied], prior, PRIOR_SPREAD), [len(stacked)]
    )
    weights = np.repeat(found[:, None], len(sizes), axis=1)
    weights[adjusted] += slopes[:, None] * sizes
    for tag in np.flatnonzero(learnt & (true.sum(axis=0) >= FEWEST_OWN_ROWS)):
        own, none = stacked[:, :, tag], np.zeros(len(adjusted))
        weights[adjusted, tag] += fit_logistic(
            own[adjusted], true[:, tag], none, OWN_SPREAD, weights[:, tag] @ own
        )

    chooser = Chooser.fit(np.einsum("ft,frt->rt", weights, stacked), true, learnt)
    # A text that no tag fits is not strange for that. So the first stage goes by its known
    # n-grams alone, and the second by the closest row.
    measure = int(len(features) > 1 and familiarity.shape[1] == 2)
    scale = NoveltyScale.fit(_measured(familiarity, measure))
    return TagHead(weights[:-1], weights[-1] + weights[0], scale, chooser, measure)


def _measured(familiarity: np.ndarray, measure: int) -> np.ndarray:
    """One measure of familiarity, rounded so that texts which are wholly known tie."""
    return familiarity[:, [measure]].astype(np.float64).round(4)
