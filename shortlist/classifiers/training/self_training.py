"""Learning from unlabelled texts too, by guessing their labels. Guesses only ever teach.

A guess carries the labels of the rows near it, so leaving a row out would not hide its label.
Each fold is therefore scored by stages of its own, whose guesses were made without it.
"""

from collections.abc import Callable
from dataclasses import astuple, dataclass, replace

import numpy as np

from shortlist.classifiers.bases.blend import Blend, SecondStage, blend_features
from shortlist.classifiers.bases.blend_fitting import BlendFit, fair_rows, serve_both
from shortlist.classifiers.bases.excerpts import encode_excerpts, excerpts_of
from shortlist.classifiers.bases.fitting import Lesson
from shortlist.classifiers.bases.lexical import Margins
from shortlist.classifiers.bases.names import given_away, with_names, withhold_label
from shortlist.classifiers.bases.passages import Views
from shortlist.classifiers.bases.reader import Reader
from shortlist.classifiers.bases.reader_fitting import refit_reader
from shortlist.classifiers.bases.rounding import round_probabilities
from shortlist.classifiers.bases.semantic import Likeness, Semantic, fit_semantic
from shortlist.classifiers.bases.stages import SMOOTHINGS, accuracy, fit_head
from shortlist.classifiers.data.sampling import balanced_subset, folds
from shortlist.classifiers.labelling.confidence import chances
from shortlist.classifiers.labelling.learning import Answered, learn
from shortlist.classifiers.labelling.neighbourhood import Neighbourhood
from shortlist.classifiers.reporting.progress import Progress
from shortlist.classifiers.results.comparing import Changes
from shortlist.classifiers.scores.novelty import UNFAMILIAR, least_known, unreadable
from shortlist.classifiers.scores.scores import score_in_blocks
from shortlist.classifiers.training.teaching import Unlabelled

LEAST_CHANCE = 0.6
MOST_GUESSES = 5000
CLEARLY_WORSE = 2  # Guesses are left out if they lose more standard errors of accuracy than this.
FOLDS = 5
SMOOTHING = SMOOTHINGS[2]  # the one that forgives most, as some guesses are wrong


def self_train(
    lesson: Lesson, plain: BlendFit, unlabelled: Unlabelled, progress: Progress
) -> tuple[BlendFit, int]:
    """The better fit, and how many unlabelled texts it learnt. `plain` knows the lesson alone."""
    texts = [*lesson.texts, *unlabelled.texts, *unlabelled.misfits]
    others = len(lesson.texts) + np.arange(len(unlabelled.texts))
    misfits = np.arange(len(texts) - len(unlabelled.misfits), len(texts))
    encoder, reader = plain.base.encoder, plain.base.reader
    views = plain.reading.views[np.arange(len(lesson.texts))]
    views += reader.views(texts[len(lesson.texts) :])
    excerpts = excerpts_of(views, reader.encodes)
    layers = encode_excerpts(encoder, excerpts, progress.step(0, 0.5)) if encoder else None
    linking = progress.step(0.5, 0.55)
    sample = Neighbourhood.build(
        [" ".join(each) for each in excerpts], encoder, lambda _, done: linking(done), layers=layers
    )

    # A guess would make a subject that has no label look familiar.
    if (second := plain.base.second) and layers is not None:
        novelty = second.head.scale.novelty(second.semantic.score(layers[others]).familiarity)
    else:
        novelty = score_in_blocks(
            plain.base.score, unlabelled.texts, len(lesson.labels), progress.step(0.55, 0.56)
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

    guesser = Guesser(views, layers, guess)
    taught, count = fit_with_guesses(lesson, plain, guesser, progress.step(0.56, 1))
    changes = Changes.between(*(fit.out_of_fold.right(lesson.truths) for fit in (plain, taught)))
    is_kept = count and changes.standard_errors >= -CLEARLY_WORSE
    return (taught, count) if is_kept else (plain, 0)


@dataclass(frozen=True, eq=False)
class Guesser:
    views: Views  # of the lesson's texts, then of the others
    layers: np.ndarray | None  # of those texts, if the model has an encoder
    # From some of the lesson's rows, to other rows of `views` and a label for each.
    guess: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def fit_with_guesses(
    lesson: Lesson, plain: BlendFit, guesser: Guesser, progress: Progress
) -> tuple[BlendFit, int]:
    """Fit the blend with guesses too, and return it with the number of guesses that it learnt.

    `plain` is the fit of the lesson alone.
    """
    encoder, truths, groups = plain.base.encoder, lesson.truths, lesson.fold_groups

    def fit_on(given: np.ndarray, progress: Progress) -> tuple[Reader, Semantic | None, int]:
        others, guesses = guesser.guess(given)
        texts, taught = with_names(
            [lesson.texts[row] for row in given], truths[given], lesson.labels
        )
        names = texts[len(given) :]
        views = guesser.views[given] + Views.undivided(names) + guesser.views[others]
        taught = np.append(taught, guesses)
        reader = refit_reader(plain.base.reader, views, taught, progress.step(0.1, 0.6))
        if not encoder or guesser.layers is None:
            return reader, None, len(others)
        named = [encoder.encode_layers(names)] if names else []
        layers = np.concatenate([guesser.layers[given], *named, guesser.layers[others]])
        alone = np.arange(len(taught))
        semantic, _ = fit_semantic(layers, taught, alone, SMOOTHING, True, progress.step(0.6, 1))
        return reader, semantic, len(others)

    splits = folds(truths, groups, FOLDS)
    step = 1 / (len(splits) + 1)
    of_words, of_sentences = [], []
    for fold, (given, scored) in enumerate(splits):
        reader, semantic, _ = fit_on(given, progress.step(fold * step, (fold + 1) * step))
        of_words.append(astuple(reader.margins(guesser.views[scored])))
        if semantic and guesser.layers is not None:
            of_sentences.append(astuple(semantic.score(guesser.layers[scored])))
    reader, semantic, count = fit_on(np.arange(len(truths)), progress.step(1 - step, 1))

    order = np.argsort(np.concatenate([scored for _, scored in splits]))
    margins = Margins(*(np.concatenate(each)[order] for each in zip(*of_words, strict=True)))
    withheld = given_away(lesson.texts, truths, lesson.labels)
    head = fit_head(*blend_features(margins), truths, groups)
    first = scores = head.score(*blend_features(margins))
    withhold_label(scores, truths, withheld)
    report, second = plain.report.copy(), None
    report["lexical_accuracy"] = accuracy(scores, truths)
    if encoder and semantic:
        columns = (np.concatenate(each)[order] for each in zip(*of_sentences, strict=True))
        features = blend_features(margins, Likeness(*columns), of_sentences=True)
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
