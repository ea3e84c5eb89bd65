"""Fitting the blend. Every choice is made on out-of-fold scores, so held-out rows stay unseen."""

import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from shortlist.classifiers.bases import semantic
from shortlist.classifiers.bases.blend import Blend, Head, SecondStage, joined, settled
from shortlist.classifiers.bases.lexical import Margins, fit_lexical
from shortlist.classifiers.bases.novelty import NoveltyScale, least_known, unreadable
from shortlist.classifiers.bases.sampling import balanced_subset
from shortlist.classifiers.bases.scores import Scores
from shortlist.classifiers.bases.semantic import Likeness, Semantic, Smoothing, fit_semantic
from shortlist.classifiers.encoders import Encoder
from shortlist.classifiers.progress import Progress

MAX_TUNING_ROWS = 20_000
MAX_WEIGHING_SCORES = 1_000_000
ROWS_AT_ONCE = 1024
NAMED_BELOW_ROWS = 20
# The first suits thousands of rows. Fewer may want another, and make the comparison cheap.
SMOOTHINGS = (Smoothing(2.0, 0.1), Smoothing(1.0, 0.03), Smoothing(1.0, 0.5))
MAX_ROWS_TO_COMPARE_SMOOTHINGS = 4000
# Weights are drawn towards values typical of public intent data, which matters on tiny sets only.
LEXICAL_PRIOR = np.array([5.0])
BLEND_PRIOR = np.array([2.0, 9.0, -6.0, 5.0, 4.0])
PRIOR_SPREAD = 2.0
SKIP_CANDIDATES = (0.9999, 0.9997, 0.999, 0.998, 0.995, 0.99, 0.98, 0.97, 0.96, 0.95, 0.93, 0.9)
NEVER_SKIP = 2.0
MAX_SKIP_COST = 0.002
MAX_SKIP_COST_IN_ERRORS = 0.04  # 0.2 points would be a tenth more errors for a model at 98%
LEAST_ACCURACY_GAIN = 0.003
LEAST_LOSS_GAIN = 0.03
FEWEST_ROWS_TO_DROP_ENCODER = 100


@dataclass(frozen=True, eq=False)
class BlendFit:
    blend: Blend
    out_of_fold: Scores  # of the first rows, by the rule as served
    example_rows: np.ndarray  # the rows that prompts may show
    example_vectors: np.ndarray | None
    report: dict[str, Any]


def fit_blend(
    texts: Sequence[str],
    truths: np.ndarray,
    labels: Sequence[str],
    encoder: Encoder | None,
    progress: Progress,
) -> BlendFit:
    """The rows come in random order, and every label has at least one."""
    count = len(texts)
    texts, truths = _with_names(texts, truths, labels)
    lexical, margins = fit_lexical(
        texts, truths, progress.part(0, 0.45 if encoder else 1, "Learning words and spellings")
    )
    margins = margins[:count]
    tuning = slice(0, min(len(margins.known), MAX_TUNING_ROWS))
    head = _fit_head([margins.margins[tuning]], margins[tuning].familiarity, truths, LEXICAL_PRIOR)
    scores = _score_in_blocks(head, margins)
    least = least_known(margins.known)
    kernel_rows = balanced_subset(truths, semantic.MAX_ROWS)
    rows = np.union1d(np.arange(tuning.stop), kernel_rows)
    report = {
        "lexical_accuracy": _accuracy(scores[tuning], truths),
        "blend_accuracy": None,
        "encoder_skipped_share": None,
        "encoder_skip_cost": None,
    }

    second, vectors = None, None
    if encoder:
        layers = _encode(
            encoder, [texts[row] for row in rows], progress.part(0.45, 0.8, "Encoding the texts")
        )
        stage, joint_head, both = _fit_second_stage(
            layers,
            truths[rows],
            np.searchsorted(rows, kernel_rows),
            margins[tuning],
            progress.part(0.8, 1, "Learning from the encoded texts"),
        )
        alone = scores[tuning]
        report["blend_accuracy"] = _accuracy(both, truths)
        if _encoder_helps(alone, both, truths):
            second = SecondStage(encoder, stage, joint_head, _choose_skip(alone, both, truths))
            vectors = layers[rows < count, 0]
            encoded = np.flatnonzero(~settled(alone, second.skip_from))
            scores.probabilities[encoded] = both.probabilities[encoded]
            scores.novelty[encoded] = both.novelty[encoded]
            report["encoder_skipped_share"] = 1 - len(encoded) / len(both)
            report["encoder_skip_cost"] = _accuracy(both, truths) - _accuracy(
                scores[tuning], truths
            )

    scores.novelty[unreadable(texts[: len(scores)], margins.known, least)] = 1
    blend = Blend(lexical, head, least, second)
    return BlendFit(blend, scores, rows[rows < count], vectors, report)


def _with_names(
    texts: Sequence[str], truths: np.ndarray, labels: Sequence[str]
) -> tuple[list[str], np.ndarray]:
    """The name of a label with few rows is one more row. It is fitted, and never scored."""
    named = np.flatnonzero(np.bincount(truths) < NAMED_BELOW_ROWS)
    names = [re.sub(r"[_-]+", " ", labels[label]) for label in named.tolist()]
    return [*texts, *names], np.concatenate([truths, named])


def _encode(encoder: Encoder, texts: list[str], progress: Progress) -> np.ndarray:
    # In order of length, a block holds few different token counts, and so fills its batches.
    order = np.argsort([len(text) for text in texts], kind="stable")
    blocks = []
    for start in range(0, len(texts), 256):
        blocks.append(encoder.encode_layers([texts[row] for row in order[start : start + 256]]))
        progress(start / len(texts))
    return np.concatenate(blocks)[np.argsort(order)]


def _fit_second_stage(
    layers: np.ndarray, truths: np.ndarray, fitted: np.ndarray, margins: Margins, progress: Progress
) -> tuple[Semantic, Head, Scores]:
    """With the smoothing whose scores of the first rows, those of `margins`, lose least."""
    tried = SMOOTHINGS if len(fitted) <= MAX_ROWS_TO_COMPARE_SMOOTHINGS else SMOOTHINGS[:1]
    fits = []
    for place, smoothing in enumerate(tried):
        part = progress.part(place / len(tried), (place + 1) / len(tried))
        stage, likeness = _fit_semantic(layers, truths, fitted, len(margins.known), smoothing, part)
        features, familiarity = joined(margins, likeness)
        head = _fit_head(features, familiarity, truths, BLEND_PRIOR)
        fits.append((stage, head, head.score(features, familiarity)))
    return min(fits, key=lambda fit: _log_loss(fit[2], truths))


def _fit_semantic(
    layers: np.ndarray,
    truths: np.ndarray,
    fitted: np.ndarray,
    count: int,
    smoothing: Smoothing,
    progress: Progress,
) -> tuple[Semantic, Likeness]:
    """Fit on the rows `fitted`, and score the first `count` rows without their own label's help."""
    stage, left_out = fit_semantic(layers[fitted], truths[fitted], smoothing, progress)
    others = np.setdiff1d(np.arange(count), fitted)
    unseen = stage.score(layers[others])
    order = np.argsort(np.concatenate([fitted, others]))[:count]
    pairs = zip(astuple(left_out), astuple(unseen), strict=True)
    return stage, Likeness(*(np.concatenate(pair)[order] for pair in pairs))


def _fit_head(
    features: list[np.ndarray], familiarity: np.ndarray, truths: np.ndarray, prior: np.ndarray
) -> Head:
    """Weigh the features of the first rows by log loss."""
    count, label_count = features[0].shape
    # Out of fold, a label's only row has just the name to go by, and would flatten the weights.
    rows = np.flatnonzero(np.bincount(truths)[truths[:count]] > 2)
    rows = rows[: MAX_WEIGHING_SCORES // label_count]
    stacked = np.stack([feature[rows] for feature in features]).astype(np.float64)
    right = np.arange(len(rows)), truths[rows]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(np.tensordot(weights, stacked, axes=1), axis=1)
        errors = np.exp(logs)
        errors[right] -= 1
        offsets = (weights - prior) / PRIOR_SPREAD
        gradient = np.tensordot(stacked, errors, axes=2) + offsets / PRIOR_SPREAD
        return offsets @ offsets / 2 - logs[right].sum(), gradient

    weights = minimize(loss, prior, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x
    return Head(weights, NoveltyScale.fit(familiarity))


def _score_in_blocks(head: Head, margins: Margins) -> Scores:
    scores = Scores(np.empty_like(margins.margins), np.empty_like(margins.known))
    for start in range(0, len(scores), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        block = head.score([margins.margins[rows]], margins[rows].familiarity)
        scores.probabilities[rows], scores.novelty[rows] = block.probabilities, block.novelty
    return scores


def _right(scores: Scores, truths: np.ndarray) -> np.ndarray:
    return scores.probabilities.argmax(axis=1) == truths[: len(scores)]


def _accuracy(scores: Scores, truths: np.ndarray) -> float:
    return float(_right(scores, truths).mean())


def _log_loss(scores: Scores, truths: np.ndarray) -> float:
    given = scores.probabilities[np.arange(len(scores)), truths[: len(scores)]]
    return float(-np.log(given.clip(min=1e-6)).mean())


def _encoder_helps(alone: Scores, both: Scores, truths: np.ndarray) -> bool:
    return (
        len(both) < FEWEST_ROWS_TO_DROP_ENCODER
        or _accuracy(both, truths) - _accuracy(alone, truths) >= LEAST_ACCURACY_GAIN
        or _log_loss(both, truths) < (1 - LEAST_LOSS_GAIN) * _log_loss(alone, truths)
    )


def _choose_skip(alone: Scores, both: Scores, truths: np.ndarray) -> float:
    """The lowest confidence at which the accuracy lost, plus two standard errors, is affordable."""
    losses = _right(both, truths).astype(int) - _right(alone, truths)
    errors = 1 - _accuracy(both, truths)
    affordable = np.clip(MAX_SKIP_COST_IN_ERRORS * errors, MAX_SKIP_COST / 4, MAX_SKIP_COST)
    chosen = NEVER_SKIP
    for candidate in SKIP_CANDIDATES:
        lost = losses[settled(alone, candidate)]
        if lost.sum() + 2 * np.sqrt(np.abs(lost).sum() + 0.5) > affordable * len(losses):
            break
        chosen = candidate
    return chosen
