"""Learning from unlabelled texts too, by guessing their labels. Guesses only ever teach."""

import numpy as np

from shortlist.classifiers.bases.excerpts import encode_excerpts, excerpts_of
from shortlist.classifiers.bases.fitting import Lesson
from shortlist.classifiers.bases.guessed import Guesser, fit_with_guesses
from shortlist.classifiers.bases.novelty import UNFAMILIAR
from shortlist.classifiers.bases.sampling import balanced_subset
from shortlist.classifiers.bases.scores import score_in_blocks
from shortlist.classifiers.bases.tuning import BlendFit
from shortlist.classifiers.labelling.confidence import chances
from shortlist.classifiers.labelling.learning import Answered, learn
from shortlist.classifiers.labelling.neighbourhood import Neighbourhood
from shortlist.classifiers.progress import Progress
from shortlist.classifiers.teaching import Unlabelled

LEAST_CHANCE = 0.6
MOST_GUESSES = 5000


def self_train(
    lesson: Lesson, plain: BlendFit, unlabelled: Unlabelled, progress: Progress
) -> tuple[BlendFit, int]:
    """The better fit, and how many unlabelled texts it learnt. `plain` knows the lesson alone."""
    texts = [*lesson.texts, *unlabelled.texts, *unlabelled.misfits]
    others = len(lesson.texts) + np.arange(len(unlabelled.texts))
    misfits = np.arange(len(texts) - len(unlabelled.misfits), len(texts))
    encoder, reader = plain.base.encoder, plain.base.reader
    parts = plain.reading.parts[np.arange(len(lesson.texts))]
    parts += reader.parts(texts[len(lesson.texts) :])
    excerpts = excerpts_of(parts, reader.encodes)
    layers = encode_excerpts(encoder, excerpts, progress.part(0, 0.5)) if encoder else None
    linking = progress.part(0.5, 0.55)
    sample = Neighbourhood.build(
        [" ".join(each) for each in excerpts], encoder, lambda _, done: linking(done), layers=layers
    )

    # A guess would make a subject that has no label look familiar.
    if (second := plain.base.second) and layers is not None:
        novelty = second.head.scale.novelty(second.semantic.score(layers[others]).familiarity)
    else:
        novelty = score_in_blocks(
            plain.base.score, unlabelled.texts, len(lesson.labels), progress.part(0.55, 0.56)
        ).novelty
    others = others[novelty <= UNFAMILIAR]
    if not len(others):
        return plain, 0

    def guess(given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        none_fits = np.full(len(misfits), len(lesson.labels))
        answered = Answered(np.append(given, misfits), np.append(lesson.truths[given], none_fits))
        learnt = learn(sample, dict.fromkeys(lesson.labels, ""), answered)
        guessed = learnt.shared[:, : len(lesson.labels)].argmax(axis=1)
        right = chances(learnt, guessed, sample.links, answered.rows, answered[np.arange(0)])
        sure = others[right[others] >= LEAST_CHANCE]
        chosen = sure[balanced_subset(guessed[sure], MOST_GUESSES)]
        return chosen, guessed[chosen]

    guesser = Guesser(parts, layers, guess)
    taught, count = fit_with_guesses(lesson, plain, guesser, progress.part(0.56, 1))
    return (plain, 0) if not count or _clearly_worse(taught, plain, lesson) else (taught, count)


def _clearly_worse(taught: BlendFit, plain: BlendFit, lesson: Lesson) -> bool:
    """By two standard errors, out of fold."""
    new, old = (
        fit.out_of_fold.probabilities.argmax(axis=1) == lesson.truths for fit in (taught, plain)
    )
    return bool(old.sum() - new.sum() > 2 * np.sqrt((old != new).sum()))
