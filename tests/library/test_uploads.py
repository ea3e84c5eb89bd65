"""What the client sends of rows that are in memory."""

import io
import json

import pandas as pd
import polars as pl
import pytest

from shortlist.library.uploads import read_items, write_rows

TABLE = pd.DataFrame({"ticket": ["T-1", "T-2"], "body": ["late", ""], "size": [1, 2]}, [7, 3])


def sent(rows):
    write_rows(rows, file := io.BytesIO())
    return [json.loads(line) for line in file.getvalue().splitlines()]


@pytest.mark.parametrize(
    ("series", "first"),
    [
        (TABLE["body"], {"id": 7, "text": "late"}),
        (TABLE.set_index("ticket")["body"], {"ticket": "T-1", "text": "late"}),
        (
            TABLE.set_index("ticket", append=True)["body"],
            {"id": 7, "ticket": "T-1", "text": "late"},
        ),
        (pd.Series([{"text": "a"}], pd.Index(["T-1"], name="id")), {"id": "T-1", "text": "a"}),
    ],
)
def test_a_series_keeps_its_index(series, first):
    records = sent(series)
    assert (len(records), records[0]) == (len(series), first)


def test_polars_is_sent_as_pandas_is():
    records = [
        {"id": 1, "text": "late", "label": 4, "tags": ["a", "b"]},
        {"id": 2, "text": "lost", "label": None, "tags": []},
    ]
    table = pl.DataFrame(records)
    assert sent(table) == records
    assert read_items(table[:1], ("id", "label")) == [{"id": 1, "label": 4}]
    with pytest.raises(ValueError, match="position 1 has no label"):
        read_items(table, ("id", "label"))
