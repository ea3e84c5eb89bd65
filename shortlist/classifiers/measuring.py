"""The report of a training: what went in, and how accurate the base classifier is."""

import numpy as np
from sklearn.metrics import f1_score

from shortlist.classifiers.bases.fitting import BaseFit, Lesson
from shortlist.classifiers.bases.sampling import groups_a_label
from shortlist.classifiers.encoders import Encoder
from shortlist.classifiers.labelled import Labelled
from shortlist.classifiers.presets import Preset
from shortlist.classifiers.promise.evidence import Evidence
from shortlist.classifiers.promise.split import Split
from shortlist.classifiers.reports import BlendReport, NewestReport, TrainingReport
from shortlist.classifiers.teaching import Teaching

THIN_LABEL_TEXTS = 10
FEWEST_MEASURED_TEXTS = 20
NOT_MEASURED = BlendReport(
    lexical_accuracy=None, blend_accuracy=None, encoder_skipped_share=None, encoder_skip_cost=None
)


def training_report(
    *,
    preset: Preset,
    labelled: Labelled,
    split: Split,
    teaching: Teaching,
    lesson: Lesson,
    fit: BaseFit,
    unlabelled_learnt: int,
    offered: Encoder | None,
    reference: Evidence,
    newest: NewestReport | None,
    meta_sel_weights: dict[str, float],
) -> TrainingReport:
    of_texts = labelled.positions_in(lesson.labels)[labelled.commonest]
    held_out = split.held_out & (of_texts >= 0)
    truths = np.concatenate([lesson.truths, of_texts[held_out]])
    groups = np.concatenate([lesson.groups, split.groups[held_out]])
    sizes = np.bincount(truths)
    measured = reference[np.flatnonzero(reference.weights)]
    accuracy, macro_f1 = _accuracy(measured, groups_a_label(truths, groups))
    blend = fit.report or BlendReport()
    if fit.report and accuracy is None:
        blend = blend | NOT_MEASURED
    held_out_rows = int(labelled.copies[split.held_out].sum())
    return {
        **blend,
        "preset": preset.name,
        "rows": len(labelled.text_of_row),
        "distinct_texts": len(labelled),
        "groups": len(np.unique(labelled.groups)),
        "fitted_rows": len(labelled.text_of_row) - held_out_rows,
        "held_out_rows": held_out_rows,
        "decisions_learnt": len(teaching.decided) - teaching.decisions_held_out,
        "decisions_held_out": teaching.decisions_held_out,
        "unlabelled_learnt": unlabelled_learnt,
        "label_count": len(lesson.labels),
        "thin_labels": {
            lesson.labels[label]: int(sizes[label])
            for label in np.argsort(sizes, kind="stable")
            if sizes[label] < THIN_LABEL_TEXTS
        },
        "measured_on": "held-out rows" if held_out_rows else "out-of-fold scores",
        "measured_rows": len(measured),
        "accuracy": accuracy,
        "macro_f1": macro_f1,
        "newest": newest,
        "encoder": fit.base.encoder.name if fit.base.encoder else "",
        "encoder_note": _encoder_note(preset, offered, fit.base.encoder is not None, blend),
        "meta_sel_weights": meta_sel_weights,
    }


def _accuracy(measured: Evidence, label_groups: np.ndarray) -> tuple[float | None, float | None]:
    """And macro-F1. A label's only group can be judged by nothing but the label's name."""
    judged = (measured.truths < 0) | (label_groups[measured.truths] > 1)
    if judged.sum() < max(FEWEST_MEASURED_TEXTS, len(measured) / 2):
        return None, None
    predicted = measured.scores.probabilities.argmax(axis=1)
    macro_f1 = f1_score(
        measured.truths, predicted, average="macro", sample_weight=measured.weights, zero_division=0
    )
    return measured.mean(predicted == measured.truths), float(macro_f1)


def _encoder_note(preset: Preset, offered: Encoder | None, used: bool, blend: BlendReport) -> str:
    if not preset.uses_encoder:
        return "This preset uses no encoder."
    if offered is None:
        return "The model was trained without an encoder, on words and spellings alone."
    note = (
        f"The model uses the encoder {offered.name}."
        if used
        else f"The encoder {offered.name} was left out because it did not help."
    )
    if blend["blend_accuracy"] is not None:
        note += (
            f" In training, {blend['blend_accuracy']:.1%} of rows were right with it and "
            f"{blend['lexical_accuracy']:.1%} without it."
        )
    if skipped := blend["encoder_skipped_share"]:
        note += f" About {skipped:.0%} of rows are clear from their words alone and skip it."
    return note
