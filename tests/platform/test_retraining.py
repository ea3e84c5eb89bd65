"""What reviews, corrections and label changes do to the next model, and to no earlier one."""

import pytest

from shortlist.platform import (
    comparisons,
    corrections,
    labels,
    model_files,
    reviews,
    runs,
    training,
)
from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.models import InTraining, TextRole
from shortlist.platform.training_rows import training_rows
from tests.fixtures import finish, import_rows, sample


def roles_of(model, dataset):
    keys = list(dataset.rows.order_by("position").values_list("text_key", flat=True))
    return model_files.fitted_of(model).roles(keys).tolist()


def test_texts_keep_their_role_and_reviews_never_calibrate(owner, project, unseen):
    dataset = import_rows(owner, project, sample("train")[:1200])
    first = finish(training.create_model(owner, project, dataset, seed=1))
    assert InTraining.HELD_OUT in roles_of(first, dataset)
    for prediction in finish(runs.create_run(owner, project, first, unseen)).predictions.all():
        reviews.review_prediction(owner, prediction, prediction.true_label)
    own = finish(runs.create_run(owner, project, first, dataset))
    held_out = (
        own.predictions.filter(in_training=InTraining.HELD_OUT)
        .exclude(true_label="Invoice")
        .first()
    )
    reviews.review_prediction(owner, held_out, "Invoice")
    assert (own.metrics["rows_in_training"], own.metrics["accuracy_of"]["new_texts"]["rows"]) == (
        1200,
        0,
    )

    second = finish(training.create_model(owner, project, dataset, seed=2, with_reviews=True))
    assert roles_of(second, dataset) == roles_of(first, dataset)
    assert set(roles_of(second, unseen)) == {InTraining.FITTED}
    assert second.sources == {"rows": 1200, "reviews": 120, "corrections": 0}
    assert training_rows(second).labels[held_out.row.position].name == held_out.true_label


def test_a_wrong_training_label_is_offered_and_its_correction_learnt(owner, project):
    rows = [dict(row) for row in sample("train")[:1200]]
    swapped = [
        n for n, row in enumerate(rows) if "invoice" in row["text"] and row["label"] == "Invoice"
    ][:6]
    for number in swapped:
        rows[number]["label"] = "Sign-in"
    model = finish(training.create_model(owner, project, import_rows(owner, project, rows)))
    offered = list(corrections.open_suggestions(model))
    held_out = set(TextRole.objects.filter(held_out=True).values_list("text_key", flat=True))
    assert all(s.held_out == (s.row.text_key in held_out) for s in offered)
    found = [s for s in offered if s.row.position in swapped and s.label.name == "Invoice"]
    suggestion = next(s for s in found if not s.held_out)
    kept = next(s for s in offered if s.held_out)
    corrections.correct_row(owner, kept, kept.label.name)

    corrections.correct_row(owner, suggestion, "Invoice")
    assert suggestion not in corrections.open_suggestions(model)
    with pytest.raises(ConflictError):
        corrections.correct_row(owner, suggestion, "Return")
    after = training_rows(training.retrain_model(owner, model))
    assert (after.labels[suggestion.row.position].name, after.sources["corrections"]) == (
        "Invoice",
        1,
    )
    assert (after.labels[kept.row.position], after.held_out[kept.row.position]) == (
        kept.row.label,
        True,
    )


def test_renaming_and_merging_change_the_next_model_only(owner, project, model, unseen, run):
    before = list(run.predictions.values_list("predicted_label", "true_label"))
    labels.change_label(
        owner, labels.find_label(project, "Invoice"), name="Billing", description="Receipts"
    )
    labels.merge_label(
        owner, labels.find_label(project, "Wrong item"), labels.find_label(project, "Return")
    )
    with pytest.raises(ConflictError):
        labels.change_label(owner, labels.find_label(project, "Return"), name="invoice")

    again = finish(runs.create_run(owner, project, model, unseen))
    assert sorted(again.predictions.values_list("predicted_label", "true_label")) == sorted(before)
    retrained = finish(training.retrain_model(owner, model))
    names = {label["name"] for label in retrained.labels}
    assert (len(names), names & {"Billing", "Invoice", "Wrong item"}) == (11, {"Billing"})
    assert model_files.descriptions_of(retrained) == {"Billing": "Receipts"}
    old_file = import_rows(owner, project, sample("test"))
    evaluated = finish(runs.create_run(owner, project, retrained, old_file))
    assert set(evaluated.predictions.values_list("true_label", flat=True)) == names


def test_models_are_compared_on_rows_that_neither_was_fitted_on(owner, project):
    small, large = (import_rows(owner, project, sample("train")[:size]) for size in (60, 700))
    test = import_rows(owner, project, sample("test") + sample("train")[:100])
    weak, strong = (
        finish(training.create_model(owner, project, d, preset="cicle")) for d in (small, large)
    )
    labels.change_label(owner, labels.find_label(project, "Return"), name="Sending back")
    strong = finish(training.retrain_model(owner, strong))
    comparison = comparisons.create_comparison(owner, project, weak, strong)
    assert comparisons.result_of(comparison) is None
    old, new = (
        list(finish(r).predictions.order_by("row"))
        for r in (comparison.baseline, comparison.candidate)
    )
    assert comparison.candidate.dataset == test

    pairs = [
        (a, b)
        for a, b in zip(old, new, strict=True)
        if InTraining.FITTED not in (a.in_training, b.in_training)
    ]
    result = comparisons.result_of(comparison)
    assert 240 <= result.rows == len(pairs) < 340
    right = [
        (a.predicted_label == a.true_label, b.predicted_label == b.true_label) for a, b in pairs
    ]
    assert (result.fixed, result.broken, result.verdict) == (
        right.count((False, True)),
        right.count((True, False)),
        "better",
    )
    changed = [
        b
        for a, b in pairs
        if a.predicted_label.replace("Return", "Sending back") != b.predicted_label
    ]
    assert list(comparisons.changed_rows(comparison)) == changed


def test_data_that_cannot_train_gets_a_clear_message(owner, project):
    with pytest.raises(InputError, match="no labelled rows"):
        training.create_model(
            owner,
            project,
            import_rows(owner, project, [{"text": r["text"]} for r in sample("new")]),
        )
    one_label = import_rows(
        owner, project, [row for row in sample("train") if row["label"] == "Return"]
    )
    assert "label" in finish(training.create_model(owner, project, one_label), "failed").error


def test_training_goes_on_without_an_encoder_that_cannot_be_had(
    owner, project, dataset, settings, tmp_path
):
    settings.ENCODER = str(tmp_path)
    assert finish(training.create_model(owner, project, dataset)).report["encoder_problem"]
