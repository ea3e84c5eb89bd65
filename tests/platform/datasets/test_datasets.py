"""From an upload to a dataset, through the real jobs."""

import pytest
from django.core.exceptions import PermissionDenied
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile

from shortlist.jobs.leases import JobLease
from shortlist.platform.datasets import datasets, importing
from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.models import Row
from tests.fixtures import finish
from tests.platform.datasets.forms import CLEAN, HEADER, ROWS, as_csv


def upload(user, project, content, name="rows.csv", *, preview=False, **options):
    file = SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)
    return datasets.upload_dataset(user, project, file, options, preview=preview)


def stored(dataset):
    return list(dataset.rows.order_by("position").values_list("text", "annotations__label__name"))


def test_a_clear_file_needs_no_options_and_is_not_kept(owner, project):
    dataset = upload(owner, project, CLEAN)
    path = dataset.file.name
    finish(dataset)
    assert stored(dataset) == ROWS
    assert (dataset.row_count, dataset.labelled_count, dataset.columns) == (6, 6, list(HEADER))
    assert dataset.label_counts == {"card": 2, "billing": 2, "refund": 2}
    assert not default_storage.exists(path)
    with pytest.raises(ConflictError, match="never changes"):
        datasets.mend_dataset(owner, dataset, {"label_column": ""})


def test_a_preview_stores_no_rows_until_it_is_confirmed(owner, project):
    dataset = finish(upload(owner, project, CLEAN.encode("cp1252"), preview=True), "needs_input")
    preview = dataset.preview
    assert (preview["rows"], preview["columns"]) == (6, ["text", "label"])
    assert preview["first_rows"] == [list(row) for row in ROWS]
    assert preview["labels"] == [["card", 2], ["billing", 2], ["refund", 2]]
    assert preview["non_ascii_texts"] == [ROWS[1][0]]
    assert "question" not in preview
    assert not Row.objects.exists()
    assert not project.labels.exists()

    assert stored(finish(datasets.mend_dataset(owner, dataset, {}))) == ROWS


def test_questions_are_answered_one_by_one_without_a_second_upload(owner, project):
    rows = [(text, f"We will look into case {n}", x, n % 2) for n, (text, x) in enumerate(ROWS)]
    content = as_csv([("body", "message", "intent", "category"), *rows])
    dataset = finish(upload(owner, project, content), "needs_input")
    assert dataset.preview["question"]["option"] == "text_columns"
    assert dataset.preview["question"]["choices"] == dataset.preview["columns"]

    dataset = datasets.mend_dataset(owner, dataset, {"text_columns": ["body"], "sheet": ""})
    assert finish(dataset, "needs_input").preview["question"]["option"] == "label_column"
    dataset = finish(datasets.mend_dataset(owner, dataset, {"label_column": "intent"}))
    assert stored(dataset) == ROWS
    assert dataset.error == ""


def test_the_report(owner, project):
    rows = [
        *((f"text {number}", "Café") for number in range(3)),
        ("text 3", "CAFÉ "),
        ("text 4", "Cafe\u0301"),
        ("Text  0", "Café"),
        ("text 1", "NA"),
        ("text 5", "Café; NA"),
        ("text 6", "Bread, cakes"),
        ("text 7", ""),
        ("", "NA"),
        ("one", "too", "many"),
    ]
    report = finish(upload(owner, project, as_csv([HEADER, *rows]))).report
    assert len(report.pop("warnings")) == 5
    assert report == {
        "rows_read": 12,
        "set_aside": 1,
        "unlabelled": 1,
        "empty_texts": 1,
        "labels": [["Café", 6], ["NA", 2], ["Café; NA", 1], ["Bread, cakes", 1]],
        "joined_labels": [["Café", ["Café", "CAFÉ ", "Cafe\u0301"]]],
        "rare_labels": [["NA", 2], ["Café; NA", 1], ["Bread, cakes", 1]],
        "list_like_labels": ["Café; NA"],
        "copies": 2,
        "conflicts": 1,
        "conflict_examples": [{"text": "text 1", "labels": [["Café", 1], ["NA", 1]]}],
    }


def test_a_later_file_uses_the_projects_labels(owner, project):
    finish(upload(owner, project, CLEAN))
    later = finish(upload(owner, project, "text,label\nwhere is it,CARD\n"))
    assert later.label_counts == {"card": 1}
    assert project.labels.count() == 3


def test_an_import_that_fails_while_loading_leaves_nothing(owner, project, monkeypatch):
    def progress(lease, stage, done, total):
        if done == 4:
            raise InputError("Stopped halfway.")

    monkeypatch.setattr(importing, "PROGRESS_ROWS", 2)
    with monkeypatch.context() as patch:
        patch.setattr(JobLease, "progress", progress)
        dataset = finish(upload(owner, project, CLEAN), "failed")
    assert (dataset.error, dataset.row_count) == ("Stopped halfway.", 0)
    assert not Row.objects.exists()
    assert not project.labels.exists()
    assert stored(finish(datasets.mend_dataset(owner, dataset, {}))) == ROWS


def test_the_limits_come_from_the_settings(owner, project, settings):
    settings.MAX_LABELS = 3
    finish(upload(owner, project, CLEAN))
    assert "3 labels" in finish(upload(owner, project, "text,label\na,new\n"), "failed").error
    assert project.labels.count() == 3
    settings.MAX_ROWS = 5
    assert "5 rows" in finish(upload(owner, project, CLEAN), "failed").error
    settings.MAX_FILE_BYTES = 100
    with pytest.raises(InputError, match="100 bytes a file"):
        upload(owner, project, CLEAN)


def test_uploads_are_checked_before_anything_is_stored(team, project):
    with pytest.raises(PermissionDenied):
        upload(team["reviewer"], project, CLEAN)
    with pytest.raises(InputError) as error:
        upload(team["editor"], project, CLEAN, encoding="klingon")
    assert error.value.field == "encoding"
    assert not project.datasets.exists()


def test_items_keep_the_callers_ids(owner, project):
    items = [{"id": "007", "text": " hello\0 "}, {"id": 0, "text": ""}, {"text": "bye"}]
    dataset = datasets.dataset_from_items(owner, project, items)
    assert dataset.is_ready
    assert list(dataset.rows.order_by("position").values_list("item_id", "text", "cells")) == [
        ("007", "hello", ["007", " hello "]),
        ("0", "", ["0", ""]),
        ("", "bye", ["", "bye"]),
    ]
