"""From labelled texts to a Fitted."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import f1_score

from shortlist.classifiers.bases.blend import Blend
from shortlist.classifiers.bases.paper import PaperBase, paper_out_of_fold
from shortlist.classifiers.bases.scores import Scores
from shortlist.classifiers.bases.tuning import fit_blend
from shortlist.classifiers.encoders import Encoder
from shortlist.classifiers.fitted import FITTED, HELD_OUT, Evidence, Fitted
from shortlist.classifiers.progress import Progress
from shortlist.classifiers.roles import MAX_HELD_OUT_SCORES, Roles, assign_roles
from shortlist.classifiers.selectors import MetaSel, Pool
from shortlist.classifiers.settings import Settings
from shortlist.classifiers.suspects import find_suspects

MAX_TUNING_EVIDENCE = 5000
MAX_TUNING_SCORES = 2_000_000  # rows x labels, which the model file keeps
FEWEST_MEASURED_TEXTS = 20
THIN_LABEL_TEXTS = 10
ROWS_AT_ONCE = 512


def fit(
    texts: Sequence[str],
    labels: Sequence[str],
    settings: Settings,
    *,
    encoder: Encoder | None = None,
    held_out: Sequence[bool | None] | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> Fitted:
    """Train on `texts`. Only the preset and the seed of `settings` matter here.

    `held_out[row]` is True or False for a role that must be kept, and None for one to be drawn.
    `progress(stage, fraction)` is called often and may raise to cancel.
    """
    whole = Progress(progress, "Splitting the rows")
    whole(0)
    roles = assign_roles(texts, labels, settings, held_out)
    shuffled = np.random.default_rng([settings.seed, 1]).permutation(len(roles.keys))
    rows = shuffled[~roles.held_out[shuffled]]
    rows = rows[np.argsort(~roles.reclaimed[rows], kind="stable")]  # so that they get scored
    fitted_texts, truths = [roles.texts[row] for row in rows], roles.truths[rows]

    base: PaperBase | Blend
    if settings.follows_paper:
        whole.part(0.02, 0.3, "Learning words")
        base = PaperBase.fit(fitted_texts, truths, len(roles.labels))
        out_of_fold = paper_out_of_fold(
            fitted_texts, truths, whole.part(0.3, 0.9, "Checking the labels")
        )
        example_rows, vectors = rows, None
        report: dict[str, Any] = {"encoder": "", "encoder_note": "This preset uses no encoder."}
    else:
        result = fit_blend(fitted_texts, truths, roles.labels, encoder, whole.part(0.02, 0.9))
        base, out_of_fold = result.blend, result.out_of_fold
        example_rows, vectors = rows[result.example_rows], result.example_vectors
        report = result.report

    whole.part(0.9, 0.93, "Learning to choose examples")
    pool = Pool.fit(
        [roles.texts[row] for row in example_rows],
        [roles.labels[truth] for truth in roles.truths[example_rows]],
        vectors,
        stop_words=None if settings.preset == "cicle" else "english",
    )
    weights = {} if settings.preset == "cicle" else MetaSel.fit(pool, settings.seed).weights

    scored = rows[: len(out_of_fold)]
    unseen = Evidence(fitted_texts[: len(scored)], roles.truths[scored], out_of_fold)
    # Without held-out rows, the reclaimed ones alone would be a sample of nothing but errors.
    stand_ins = int(roles.reclaimed.sum()) if roles.held_out.any() else 0
    held_rows = shuffled[roles.held_out[shuffled]]
    calibration = _calibration(
        base,
        roles,
        held_rows,
        unseen[np.arange(stand_ins)],
        whole.part(0.93, 1, "Scoring the held-out rows"),
    )
    probabilities = out_of_fold.probabilities
    if not settings.follows_paper:  # The papers' split is drawn anew, so it would take corrections.
        scored = np.concatenate([scored, held_rows])
        of_held_rows = calibration.scores.probabilities[: len(held_rows)]
        probabilities = np.concatenate([probabilities, of_held_rows], dtype=np.float32)
    calibration = calibration[np.random.default_rng(0).permutation(len(calibration))]
    if settings.follows_paper:
        calibration = calibration[
            np.arange(len(calibration))[: MAX_HELD_OUT_SCORES // len(roles.labels)]
        ]
    most = min(MAX_TUNING_EVIDENCE, MAX_TUNING_SCORES // len(roles.labels))
    tuning = unseen[np.arange(stand_ins, len(unseen))[:most]]
    report |= _rows_report(roles, calibration if len(calibration) else tuning)
    if isinstance(base, Blend):
        if report["accuracy"] is None:
            report |= dict.fromkeys(result.report)
        report |= _encoder_report(base, encoder, report)
    report |= {"preset": settings.preset, "meta_sel_weights": weights}
    whole(1)
    return Fitted(
        preset=settings.preset,
        labels=roles.labels,
        base=base,
        pool=pool,
        meta_sel_weights=weights,
        tuning=tuning,
        calibration=calibration,
        keys=roles.keys,
        key_roles=np.where(roles.held_out, HELD_OUT, FITTED).astype(np.int8),
        held_out=roles.held_out[roles.text_of_row],
        suspects=find_suspects(labels, roles, scored, probabilities),
        report=report,
    )


def _calibration(
    base: PaperBase | Blend, roles: Roles, rows: np.ndarray, stand_ins: Evidence, progress: Progress
) -> Evidence:
    texts = [roles.texts[row] for row in rows]
    blocks = []
    for start in range(0, len(texts), ROWS_AT_ONCE):
        blocks.append(base.score(texts[start : start + ROWS_AT_ONCE]))
        progress(start / len(texts))
    blocks.append(stand_ins.scores)
    return Evidence(
        texts + stand_ins.texts,
        np.concatenate([roles.truths[rows], stand_ins.truths]),
        Scores(
            np.concatenate([block.probabilities for block in blocks]),
            np.concatenate([block.novelty for block in blocks]),
        ),
    )


def _encoder_report(blend: Blend, offered: Encoder | None, tuned: dict[str, Any]) -> dict[str, str]:
    if offered is None:
        note = "Trained without an encoder, on words and spellings alone."
        return {"encoder": "", "encoder_note": note}
    if tuned["accuracy"] is None:
        used = offered.name if blend.second else ""
        note = f"Uses the encoder {used}." if used else f"The encoder {offered.name} was left out."
        return {"encoder": used, "encoder_note": note}
    comparison = (
        f"{tuned['blend_accuracy']:.1%} of training rows were right with it and "
        f"{tuned['lexical_accuracy']:.1%} without"
    )
    if blend.second is None:
        note = f"The encoder {offered.name} was left out because it did not help: {comparison}."
        return {"encoder": "", "encoder_note": note}
    note = f"Uses the encoder {offered.name}: {comparison}."
    if skipped := tuned["encoder_skipped_share"]:
        note += f" About {skipped:.0%} of rows are clear from their words alone and skip it."
    return {"encoder": offered.name, "encoder_note": note}


def _rows_report(roles: Roles, reference: Evidence) -> dict[str, Any]:
    predicted = reference.scores.probabilities.argmax(axis=1)
    sizes = np.bincount(roles.truths[roles.truths >= 0])
    held_out_rows = int(roles.held_out[roles.text_of_row].sum())
    # A label's only text cannot be told from other texts of its label, only from its name.
    measurable = (sizes[reference.truths] > 1).sum() >= max(
        FEWEST_MEASURED_TEXTS, len(reference) / 2
    )
    macro_f1 = f1_score(reference.truths, predicted, average="macro", zero_division=0)
    return {
        "rows": len(roles.text_of_row),
        "distinct_texts": len(roles.keys),
        "fitted_rows": len(roles.text_of_row) - held_out_rows,
        "held_out_rows": held_out_rows,
        "label_count": len(roles.labels),
        "thin_labels": {
            roles.labels[label]: int(sizes[label])
            for label in np.argsort(sizes, kind="stable")
            if sizes[label] < THIN_LABEL_TEXTS
        },
        "measured_on": "held-out rows" if held_out_rows else "out-of-fold scores",
        "measured_rows": len(reference),
        "accuracy": float((predicted == reference.truths).mean()) if measurable else None,
        "macro_f1": float(macro_f1) if measurable else None,
    }
