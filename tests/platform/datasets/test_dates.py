"""The date column and the group column."""

import pytest

from shortlist.platform.datasets import datasets
from shortlist.platform.datasets.intake import NeedsInput
from shortlist.platform.datasets.intake.dates import Dates
from shortlist.platform.training import model_files, training
from tests.fixtures import csv_file, finish, sample, work_off
from tests.web.visits import signed_in_as, url


def read(*cells):
    dates = Dates("Created")
    for line, cell in enumerate(cells, start=2):
        dates.note(line, cell)
    dates.check()
    return [moment and f"{moment:%Y-%m-%d %H:%M}" for moment in map(dates.read, cells)]


@pytest.mark.parametrize(
    "cells",
    [
        ["2026-04-03 09:30"],
        ["2026-04-03T11:30:00+02:00"],
        ["2026-04-03T09:30:00.000Z"],
        ["2026/04/03 09:30", "25/12/2026"],
        ["03/04/2026 09:30", "25/12/2026"],
        ["4/3/2026 9:30 AM", "12/25/2026"],
        ["03.04.2026 09:30"],
        ["03/Apr/26 9:30 AM"],
        ["Fri, 3 Apr 2026 09:30:00 +0000"],
        [" April 3, 2026 09:30 ", ""],
        ["1775208600"],
        ["1775208600000"],
    ],
)
def test_dates_as_programs_write_them(cells):
    assert read(*cells)[0] == "2026-04-03 09:30"


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["03/04/2026"], "whether “03/04/2026” has the day or the month first"),
        (["25/12/2026", "12/25/2026"], "day first on line 2, but the month first on line 3"),
        (["2026-04-03", "soon"], "“soon” on line 3, which is not a date"),
        (["12"], "not a date"),
        (["9" * 40], "not a date"),
    ],
)
def test_what_cannot_be_told_is_asked(cells, cause):
    with pytest.raises(NeedsInput, match=cause):
        read(*cells)


def test_named_groups_share_their_side_and_dates_give_a_test_on_the_newest_rows(owner, project):
    rows = [
        row | {"thread": f"T{n // 3}", "sent": f"2026-{1 + n // 100:02}-15"}
        for n, row in enumerate(sample("train")[:800])
    ]
    dataset = datasets.upload_dataset(owner, project, csv_file(rows), {}, preview=True)
    places = {
        name: place for place, name in enumerate(finish(dataset, "needs_input").preview["columns"])
    }
    chosen = {
        "text_columns": "text",
        "label_column": "label",
        "group_column": "thread",
        "date_column": "sent",
    }
    client = signed_in_as(owner)
    client.post(
        url("choose-columns", dataset), {k: places[v] for k, v in chosen.items()} | {"import": ""}
    )
    work_off()
    dataset.refresh_from_db()
    model = finish(training.create_model(owner, project, [dataset]))
    threads, keys = zip(*dataset.rows.values_list("group", "text_key"), strict=True)
    sides = set(zip(threads, model_files.fitted_of(model).splits(keys).tolist(), strict=True))
    assert (len(sides), {side for _, side in sides}) == (267, {1, 2})
    assert model.report["newest"]["since"] > "2026-05"
    assert "Accuracy on the newest rows" in client.get(url("model", model)).text


def test_the_label_cannot_be_the_group(owner, project):
    file = csv_file(sample("test"))
    dataset = datasets.upload_dataset(owner, project, file, {"group_column": "label"})
    assert "both the label and the group" in finish(dataset, "needs_input").error
