"""Which field a file's label column belongs to."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.platform.fields.tickets import only, tickets

ROWS = tickets("train", 40)


def test_later_files_find_their_fields_by_name(rest):
    first = rest.upload(ROWS, label_column=["topic", "area", "tags"], label_separator="|")
    assert rest.fields() == {"topic": False, "area": False, "tags": True}
    assert [each["field_name"] for each in first["report"]["fields"]] == ["topic", "area", "tags"]
    assert any("to have no tag" in note for note in first["preview"]["notes"])

    area = rest.listed(f"{rest.project}fields/")[1]["id"]
    rest.call("patch", f"fields/{area}/", name="Team")
    rest.call("patch", f"fields/{area}/", 409, name="TOPIC")
    later = rest.upload([{"text": "a", "Tags": "my|new", "area": "Money"}])
    assert [each["labels"] for each in later["report"]["fields"]] == [
        [["Money", 1]],
        [["my", 1], ["new", 1]],
    ]
    assert rest.upload([{"text": "a", "type": "x"}, {"text": "b", "type": "x"}])["labels"] == {}
    assert list(rest.fields()) == ["topic", "Team", "tags"]

    rest.call("delete", f"fields/{area}/", 409)
    rest.call("delete", f"labels/{rest.label('new')}/", 409)
    rest.post(f"labels/{rest.label('my')}/merge/", status=400, into=rest.label("Money"))
    for dataset in (first, later):
        rest.call("delete", f"datasets/{dataset['id']}/")
    rest.call("delete", f"labels/{rest.label('new')}/")
    rest.call("delete", f"fields/{area}/")
    assert list(rest.fields()) == ["topic", "tags"]


def test_one_field_takes_any_column_but_not_tags_of_another_name(rest, project):
    rest.upload(only(ROWS, "topic"), label_column="topic")
    other = rest.upload(only(ROWS, "area"), label_column="area")
    assert "join those of the field “topic”" in other["preview"]["notes"][-1]
    assert rest.fields() == {"topic": False}
    tagged = rest.upload(only(ROWS, "tags"), label_column="tags", label_separator="|")
    assert rest.fields() == {"topic": False, "tags": True}
    assert any("becomes a new field" in note for note in tagged["preview"]["notes"])

    rest.upload([{"text": "both", "topic": json.dumps(["Invoice", "Money"])}])
    assert rest.fields() == {"topic": True, "tags": True}
    said = project.field.annotations.values_list("label", "tags")
    assert {(label, len(tags)) for label, tags in said} == {(None, 1), (None, 2)}


def reread(rest, dataset, **options):
    return rest.done(f"datasets/{dataset['id']}/reread/", "datasets", **options)


@pytest.mark.parametrize(("first", "second"), [("topic", "area"), ("tags", "area"), ("my", "the")])
def test_an_unrelated_column_of_the_same_file_becomes_another_field(rest, project, first, second):
    rows = [row | {x: "yes" if x in row["tags"] else "no" for x in ("my", "the")} for row in ROWS]
    separator = {"label_separator": "|"} if first == "tags" else {}
    source = rest.upload(rows, label_column=first, **separator)
    said = project.field.annotations.count()

    again = reread(rest, source, label_column=second)

    assert list(rest.fields()) == [first, second]
    assert "becomes a new field" in again["preview"]["notes"][-1]
    assert project.field.annotations.count() == said


def test_uploading_the_file_again_for_another_column_makes_another_field_too(rest):
    rest.upload(ROWS, label_column="topic")
    rest.upload(ROWS, label_column="area")
    assert list(rest.fields()) == ["topic", "area"]


def test_corrections_and_the_names_of_numbers_stay_in_the_field(rest):
    rows = [row | {"checked": row["topic"].upper()} for row in ROWS]
    rows[0]["checked"] = rows[1]["checked"] = "Other"
    reread(rest, rest.upload(rows, label_column="topic"), label_column="checked")
    numbered = [{"text": row["text"], "topic": 7, "name": row["topic"]} for row in ROWS]
    rest.upload(numbered, label_column="name")
    assert list(rest.fields()) == ["topic"]


def test_a_column_keeps_its_field_when_it_is_read_again(rest, project):
    rest.upload(only(ROWS, "topic"), label_column="topic")
    rows = [{"text": row["text"], "kind": row["topic"], "area": row["area"]} for row in ROWS]
    source = rest.upload(rows, label_column="kind")
    reread(rest, source, label_column="area")
    reread(rest, source, text_columns=["text", "area"])
    assert list(rest.fields()) == ["topic", "area"]
    assert project.field.annotations.count() == 3 * len(ROWS)


def test_an_export_goes_back_to_its_models_field(rest):
    learnt = rest.upload(ROWS, label_column=["topic", "area"])
    model = rest.train(learnt, fields=["area"], preset="cicle")
    run = rest.run(model, rest.upload([row | {"model": "X1"} for row in only(ROWS[:5], "area")]))
    assert rest.export(run)[0]["shortlist_model"] == "Model 1 (area)"
    labels, export = rest.listed(f"{rest.project}labels/"), rest.download(run, "csv")

    def again(*columns, **given):
        file = SimpleUploadedFile("export.csv", export)
        return rest.upload(None, file=file, label_column=columns, **given)

    assert sum(again("final_label")["labels"].values()) == 5
    assert len(rest.listed(f"{rest.project}labels/")) == len(labels)
    assert "the same field" in again("area", "final_label", ends="needs_input")["error"]


def test_combinations_that_are_labels_already_are_not_asked_about(rest):
    def rows(*labels):
        return [{"text": f"text {n}", "label": label} for n, label in enumerate(labels * 2)]

    rest.upload(rows("a", "b", "a|b"), ends="needs_input")
    rest.upload(rows("a", "b", "a|b"), label_separator="none")
    assert rest.upload(rows("a", "c", "a|c"))["labels"] == {"a": 2, "c": 2, "a|c": 2}
    rest.upload(rows("a", "b", "a;b"), ends="needs_input")
