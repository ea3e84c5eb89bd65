"""Fitting the blend again, on guessed labels besides the given ones.

A guess carries the labels of the rows near it, so leaving a row out would not hide its label.
Each fold is therefore scored by stages of its own, whose guesses were made without it.
"""

from collections.abc import Callable
from dataclasses import astuple, dataclass, replace

import numpy as np

from shortlist.classifiers.bases.blend import Blend, SecondStage, blend_features
from shortlist.classifiers.bases.fitting import Lesson
from shortlist.classifiers.bases.lexical import Margins
from shortlist.classifiers.bases.names import given_away, with_names, withhold_label
from shortlist.classifiers.bases.novelty import least_known, unreadable
from shortlist.classifiers.bases.passages import Parts
from shortlist.classifiers.bases.reader import Reader
from shortlist.classifiers.bases.reader_fitting import refit_reader
from shortlist.classifiers.bases.rounding import round_probabilities
from shortlist.classifiers.bases.sampling import folds
from shortlist.classifiers.bases.semantic import Likeness, Semantic, fit_semantic
from shortlist.classifiers.bases.stages import SMOOTHINGS, accuracy, fit_head
from shortlist.classifiers.bases.tuning import BlendFit, fair_rows, serve_both
from shortlist.classifiers.progress import Progress

FOLDS = 5
SMOOTHING = SMOOTHINGS[2]  # the one that forgives most, as some guesses are wrong


@dataclass(frozen=True, eq=False)
class Guesser:
    parts: Parts  # of the lesson's texts, then of the others
    layers: np.ndarray | None  # of those texts, if the model has an encoder
    # From some of the lesson's rows, to other rows of `parts` and a label for each.
    guess: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def fit_with_guesses(
    lesson: Lesson, plain: BlendFit, guesser: Guesser, progress: Progress
) -> tuple[BlendFit, int]:
    """And how many guesses it learnt. `plain` is the fit of the lesson alone."""
    encoder, truths, groups = plain.base.encoder, lesson.truths, lesson.fold_groups

    def fit_on(given: np.ndarray, progress: Progress) -> tuple[Reader, Semantic | None, int]:
        others, guesses = guesser.guess(given)
        texts, taught = with_names(
            [lesson.texts[row] for row in given], truths[given], lesson.labels
        )
        names = texts[len(given) :]
        parts = guesser.parts[given] + Parts.undivided(names) + guesser.parts[others]
        taught = np.append(taught, guesses)
        reader = refit_reader(plain.base.reader, parts, taught, progress.part(0.1, 0.6))
        if not encoder or guesser.layers is None:
            return reader, None, len(others)
        named = [encoder.encode_layers(names)] if names else []
        layers = np.concatenate([guesser.layers[given], *named, guesser.layers[others]])
        alone = np.arange(len(taught))
        semantic, _ = fit_semantic(layers, taught, alone, SMOOTHING, True, progress.part(0.6, 1))
        return reader, semantic, len(others)

    splits = folds(truths, groups, FOLDS)
    step = 1 / (len(splits) + 1)
    of_words, of_sentences = [], []
    for fold, (given, scored) in enumerate(splits):
        reader, semantic, _ = fit_on(given, progress.part(fold * step, (fold + 1) * step))
        of_words.append(astuple(reader.margins(guesser.parts[scored])))
        if semantic and guesser.layers is not None:
            of_sentences.append(astuple(semantic.score(guesser.layers[scored])))
    reader, semantic, count = fit_on(np.arange(len(truths)), progress.part(1 - step, 1))

    order = np.argsort(np.concatenate([scored for _, scored in splits]))
    margins = Margins(*(np.concatenate(each)[order] for each in zip(*of_words, strict=True)))
    withheld = given_away(lesson.texts, truths, lesson.labels)
    head = fit_head(*blend_features(margins), truths, groups)
    first = scores = head.score(*blend_features(margins))
    withhold_label(scores, truths, withheld)
    report, second = plain.report.copy(), None
    report["lexical_accuracy"] = accuracy(scores, truths)
    if encoder and semantic:
        parts = (np.concatenate(each)[order] for each in zip(*of_sentences, strict=True))
        features = blend_features(margins, Likeness(*parts), of_sentences=True)
        second_head = fit_head(*features, truths, groups)
        both = second_head.score(*features)
        withhold_label(both, truths, withheld)
        report["blend_accuracy"] = accuracy(both, truths)
        fair = fair_rows(truths, groups, withheld)
        skip_from, scores = serve_both(scores, both, lesson, fair, report)
        second = SecondStage(encoder, semantic, second_head, skip_from)

    round_probabilities(scores.probabilities)
    least = least_known(margins.known)
    scores.novelty[unreadable(lesson.texts, margins.known, least)] = 1
    blend = Blend(reader, None, head, least, second)
    reading = replace(plain.reading, margins=margins)
    return replace(
        plain, base=blend, out_of_fold=scores, report=report, reading=reading, first=first
    ), count
