"""Several labels in a field, and several fields."""

import json
import random

import pytest

from shortlist.classifiers.data.spelling import label_names
from shortlist.platform.datasets.intake import NeedsInput
from shortlist.platform.datasets.intake.options import KnownField
from tests.platform.datasets.forms import HEADER, as_csv, as_jsonl, read

TAGS = ["billing", "card", "late"]


def with_labels(cells, *names):
    rows = (
        (f"text {n}", *([cell] if isinstance(cell, str) else cell)) for n, cell in enumerate(cells)
    )
    return as_csv([("text", *names) if names else HEADER, *rows])


def flags(tags):
    return [int(tag in tags) for tag in TAGS]


FORMS = {
    "json": (lambda sets: with_labels([json.dumps(tags) for tags in sets]), {}),
    "python": (lambda sets: with_labels([repr(tags) for tags in sets]), {}),
    "numpy": (lambda sets: with_labels([repr(tags).replace(",", "") for tags in sets]), {}),
    "objects": (
        lambda sets: as_jsonl(
            {"text": "a", "labels": [{"name": x} for x in tags]} for tags in sets
        ),
        {},
    ),
    "keys": (
        lambda sets: as_jsonl(
            {"text": "a", "cats": dict(zip(TAGS, flags(tags), strict=True))} for tags in sets
        ),
        {},
    ),
    "separator": (lambda sets: with_labels(map("; ".join, sets)), {"label_separator": ";"}),
    "unquoted": (
        lambda sets: with_labels(f"[{', '.join(tags)}]" for tags in sets),
        {"label_separator": ","},
    ),
    "spaces": (lambda sets: with_labels(map(" ".join, sets)), {"label_separator": "space"}),
    "flags": (lambda sets: with_labels(map(flags, sets), *TAGS), {"label_column": "0/1 columns"}),
    "named flags": (lambda sets: with_labels(map(flags, sets), *TAGS), {"label_column": TAGS}),
    "repeated": (
        lambda sets: with_labels([[*x, "", "", ""][:3] for x in sets], *["Labels"] * 3),
        {},
    ),
    "renamed": (
        lambda sets: with_labels(
            [[*x, "", "", ""][:3] for x in sets], "Labels", "Labels.1", "Labels.2"
        ),
        {},
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_sets(form):
    draws, (write, options) = random.Random(0), FORMS[form]
    for _ in range(5):
        sets = [TAGS, [], *(sorted(draws.sample(TAGS, draws.randint(0, 3))) for _ in range(20))]
        reading = read(write(sets), **options)
        [field] = reading.fields
        assert reading.labels == [tuple(tags) for tags in sets]
        assert (field.takes_several, field.empty_label, field.labelled) == (True, "no_tags", 22)
        assert "to have no tag" in reading.notes[-1]

        assert read(write(sets), **options, empty_label="unlabelled").labels == [
            tuple(tags) or None for tags in sets
        ]
        ones = [*([tag] for tag in TAGS), *(tags[:1] for tags in sets)]
        reading = read(write(ones), **options)
        assert reading.labels == [tuple(tags) or None for tags in ones]
        assert not reading.fields[0].takes_several


def test_an_empty_list_has_no_tag_and_a_missing_one_is_unlabelled():
    content = as_jsonl({"text": "a", "label": label} for label in (["a", "b", "A"], [], None))
    for options in ({}, {"empty_label": "no_tags"}):
        assert read(content, **options).labels == [("A", "b"), (), None]


def test_mostly_empty_cells_are_unlabelled_unless_the_user_says_otherwise():
    content = with_labels(["a|b", "", ""])
    reading = read(content, label_separator="|")
    assert (reading.labels, reading.fields[0].empty_label) == (
        [("a", "b"), None, None],
        "unlabelled",
    )
    assert read(content, label_separator="|", empty_label="no_tags").labels == [("a", "b"), (), ()]


def test_a_vector_gives_positions_and_a_list_of_numbers_itself():
    assert read(with_labels(["[0, 1]", "[1. 1.]", "[0, 0]"])).labels == [("1",), ("0", "1"), ()]
    assert read(with_labels(["[0, 1]", "[1]"])).labels == [("0", "1"), ("1",)]


def test_minus_one_among_other_labels_is_a_label_and_gets_a_note():
    reading = read(with_labels(["0", "1", "-1"]))
    assert reading.labels[-1] == ("-1",)
    assert "“-1” was taken for a label" in reading.notes[-1]
    assert not read(with_labels(["1", "-1"])).notes


def test_one_choice_and_several_are_one_field():
    records = [{"text": "a", "topic": "x"}, {"text": "b", "topic": {"choices": ["x", "y"]}}]
    assert read(as_jsonl(records)).labels == [("x",), ("x", "y")]


@pytest.mark.parametrize(
    ("sign", "name"), [("|", "|"), (", ", ","), ("#", "#"), ("、", "、"), (" ", "space")]
)
def test_cells_that_look_like_lists_are_asked_about(sign, name):
    content = with_labels([*TAGS * 5, f"card{sign}billing", f"billing{sign}card"])
    with pytest.raises(NeedsInput, match="2 cells of “label” look like lists") as question:
        read(content)
    assert (question.value.option, question.value.choices) == ("label_separator", [name, "none"])
    assert read(content, label_separator=name).labels[-1] == ("billing", "card")
    assert read(content, label_separator="none").labels[-1] == (f"billing{sign}card",)


def test_names_with_signs_are_not_lists():
    names = ["nuts, seeds", "soups, sauces", "Card", "Card|Lost", "Card|Late", "late card", "C#"]
    names += ["[urgent]", "(none)", "(0, 10]", "{x}"]
    assert read(with_labels(names * 2)).labels == [(name,) for name in names * 2]


def test_combinations_are_one_label_only_when_asked_for():
    content = with_labels(['["b", "a"]', '["a", "b"]', "[]"])
    reading = read(content, label_separator="none")
    assert reading.labels == [("a + b",), ("a + b",), None]


def test_zeros_and_ones_that_could_be_anything_are_only_pointed_out():
    reading = read(with_labels([[1, 1, 0], [0, 0, 1]], *TAGS))
    assert (reading.fields, "choose “0/1 columns”" in reading.notes[0]) == ([], True)
    known = [KnownField(["label"], label_keys=frozenset(TAGS))]
    for columns, labelled in ((["web", "mail"], False), (["Card", "late"], True)):
        reading = read(with_labels([[1, 0], [0, 1]], *columns), known_fields=known)
        assert bool(reading.fields) == labelled
    export = with_labels([[1, 0, "a", "b"], [0, 1, "c", "d"]], "spam", "vip", "owner", "city")
    assert read(export).fields == []


def test_one_bad_cell_does_not_cost_a_column_of_zeros_and_ones():
    reading = read(with_labels([[1, 0], [0, 1]] * 6 + [["n/a", 0]], "card", "late"))
    assert reading.labels == [("card",), ("late",)] * 6
    assert [row.reason for row in reading.set_aside] == ["Its label “card” is neither 0 nor 1."]


def test_what_is_no_label_is_never_made_one():
    spans = '[[0, 4, "PERSON"]]'
    reading = read(with_labels(["a", "b", spans]))
    assert [row.reason for row in reading.set_aside] == [
        "Its label is neither a name nor a list of names."
    ]
    with pytest.raises(NeedsInput, match="something else than labels on lines 2, 3"):
        read(with_labels([spans, spans]))


def test_each_label_column_is_a_field():
    rows = [("nuts, seeds", "a", 1), ("soups", "b", 0), ("", "a,b", 1), ("soups", "", "")]
    content = with_labels(rows, "kind", "tags", "urgent")
    reading = read(content, label_column=["kind", "TAGS", "urgent"], label_separator=",")
    assert [row.labels for row in reading.rows] == [
        [("nuts, seeds",), ("a",), ("1",)],
        [("soups",), ("b",), ("0",)],
        [None, ("a", "b"), ("1",)],
        [("soups",), (), None],
    ]
    assert [(x.name, x.takes_several, x.labelled) for x in reading.fields] == [
        ("kind", False, 3),
        ("tags", True, 4),
        ("urgent", False, 3),
    ]


def test_each_column_takes_its_own_separator():
    rows = [("a", "x")] * 1_001 + [("a|b", "x;y"), ("b", "y")] * 30
    content, chosen = with_labels(rows, "tags", "kinds"), {"label_column": ["tags", "kinds"]}
    for given, choices in [(None, ["| ;", "| none", "; none", "none"]), ("|", ["| ;", "| none"])]:
        with pytest.raises(NeedsInput, match="cells of “kinds” look like lists") as question:
            read(content, **chosen, label_separator=given)
        assert question.value.choices == choices
    for given, kinds in [("| ;", ("x", "y")), ("pipe none", ("x;y",))]:
        reading = read(content, **chosen, label_separator=given)
        assert reading.rows[-2].labels == [("a", "b"), kinds]


def test_another_sign_than_the_one_that_a_field_remembers_is_asked_about():
    with pytest.raises(NeedsInput, match="look like lists"):
        read(with_labels(["a", "b", "a;b"] * 2), known_fields=[KnownField(["label"], True, "|")])


def test_none_joins_a_real_list_among_several_fields_only_for_a_field_of_one_label():
    content = with_labels([("a, b", '["x", "y"]')], "kind", "tags")
    given = {"label_column": ["kind", "tags"], "label_separator": "none"}
    assert read(content, **given).rows[0].labels == [("a, b",), ("x", "y")]
    known = [KnownField(["tags"], label_keys=frozenset("x"))]
    assert read(content, **given, known_fields=known).rows[0].labels == [("a, b",), ("x + y",)]


@pytest.mark.parametrize("given", [None, "|"])
def test_a_separator_does_not_make_an_empty_cell_an_empty_list(given):
    options = {"label_separator": given, "known_fields": [KnownField(["label"], True, "|")]}
    late = read(with_labels([*["a|b"] * 1_001, "", "[]"]), **options)
    assert late.labels[-2:] == [None, ()]
    assert read(with_labels(['["a"]', '["b"]', ""]), **options).labels[-1] is None
    rows = [("", "model")] + [('["a|b"]', "model")] * 2
    export = read(with_labels(rows, "reviewed_label", "decided_by"), **options)
    assert export.labels == [None, ("a|b",), ("a|b",)]


def test_intervals_and_the_labels_that_a_field_has_are_no_lists():
    spans = ["[0, 10]", "[10, 20]", "[20, 30.5]", "unknown"] * 2
    assert read(with_labels(spans)).labels == [(span,) for span in spans]
    assert read(with_labels(spans), label_separator=",").labels[0] == ("0", "10")
    assert read(with_labels(["[2, 7]", "[3, 9]"])).labels == [("2", "7"), ("3", "9")]
    known = [KnownField(["label"], label_keys=frozenset(['["a", "b"]']))]
    assert read(with_labels(['["a", "b"]']), known_fields=known).labels == [('["a", "b"]',)]


@pytest.mark.parametrize(
    ("spellings", "known", "names"),
    [
        (["1.0", "1", "01", "1.10", "1.1", "-2.00"], [], ["1", "1", "01", "1.10", "1.1", "-2.00"]),
        (["1.0", "1", "beta"], [], ["1.0", "1", "beta"]),
        (["0", "1.0"], ["0.0", "1", "other"], ["0.0", "1"]),
        (["ｌｏｇｉｎ", "login.", "Login", "login"], [], ["Login"] * 4),
        (
            ["No.", "No", "Mass", "Mass.", "返金。", "返金"],
            [],
            ["No.", "No", "Mass", "Mass.", "返金", "返金"],
        ),
        (["late\xa0 card", "late card\u200b"], ["Late card"], ["Late card"] * 2),
        (["login.", "login", "..."], ["login", "login."], ["login.", "login", "..."]),
    ],
)
def test_spellings_of_one_label(spellings, known, names):
    assert list(label_names(spellings, known).values()) == names
