"""Which rows and prompts an erasure takes, and what it refuses."""

import random

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from shortlist.classifiers.bases.passages import GAP
from shortlist.classifiers.llm import Example, Question
from shortlist.classifiers.reading import clean, sentences
from shortlist.platform.datasets import datasets
from shortlist.platform.erasing import prompts
from shortlist.platform.llm import llm_calls, slots
from shortlist.platform.models import Erasure, Row
from tests.fixtures import csv_file, sample, work_off
from tests.platform.erasing.searching import erase, places_with
from tests.stand_in import STAND_IN_LLM
from tests.web.visits import refusals, signed_in_as, url


def test_item_ids_are_not_a_files_ids(rest, owner, project):
    rest.upload([{"id": "7", "text": "Of a file"}, {"id": "8", "text": "my  WOMBATIQUE"}])
    texts = {"7": "My wombatique", "a": "Thanks", "A": "Thanks", "9": "", "10": ""}
    datasets.dataset_from_items(owner, project, [{"id": x, "text": texts[x]} for x in texts])

    touched = erase(rest, item_ids=[7, "a", "9"])

    assert (touched["rows"], touched["copies"], touched["shared_texts"]) == (4, 1, 1)
    left = Row.objects.order_by("pk").values_list("cells__0", flat=True)
    assert list(map(str, left)) == ["7", "A", "10"]
    assert erase(rest, column="id", values=["7", "10"])["rows"] == 2
    assert erase(rest, column="text", values=["THANKS"])["rows"] == 1
    assert not project.datasets.exists()


def test_a_text_that_a_file_has_very_often_is_not_hers_alone(rest):
    texts = ["Thanks", "My wombatique"]
    rest.upload([{"who": "her", "text": text} for text in texts], text_columns=["text"])
    rest.upload([{"text": text} for text in [texts[0]] * 6 + [texts[1]] * 2])

    touched = erase(rest, column="who", values=["her"])

    assert (touched["rows"], touched["copies"], touched["shared_texts"]) == (4, 2, 1)
    assert list(Row.objects.values_list("text", flat=True)) == ["Thanks"] * 6


def test_a_mistyped_value_costs_no_stored_answer_of_the_llm(rest, project, stand_in):
    rest.upload([{"who": "x", "text": "Hello there"}, {"who": "y", "text": "Good morning"}])
    llm = slots.describe(STAND_IN_LLM)
    question = Question("Hello there", ("a", "b"), (Example("wombatique", "b", 0.5),), "cicle")
    first = llm_calls.ask(project.pk, llm, question, lambda: None)

    assert erase(rest, column="who", values=["z"])["prompts"] == 0

    assert places_with("wombatique") == set()  # No page showed that prompt.
    stand_in.fault = "503"
    again = llm_calls.ask(project.pk, llm, question, lambda: None)
    assert (again.pk, again.prompt, again.examples) == (first.pk, first.prompt, first.examples)


def test_it_names_the_files_that_it_could_not_search(rest, owner):
    texts = [{"text": "Hello there"}, {"text": "Good morning"}]
    rest.upload([texts[0] | {"customer": "zofia@a.example"}, texts[1] | {"customer": "b"}])
    for name, value in (("march.csv", "Zofia@a.example"), ("april.csv", "c")):
        rows = [{"text": f"{name} {x['text']}", "email": value} for x in texts]
        rest.upload(None, file=csv_file(rows, name), text_columns=["text"], label_column="")

    touched = erase(rest, column="customer", values=["zofia@a.example"])

    assert [(x["name"], x["columns"]) for x in touched["unsearched"]] == [
        ("march.csv", ["email"]),
        ("april.csv", []),
    ]
    page = signed_in_as(owner).get(url("erasure", Erasure.objects.get())).text
    assert "Done, except in 2 places" in page
    assert "Erase by that too" in page
    assert erase(rest, column="text", values=["Good morning"])["unsearched"] == []


def test_an_upload_that_waits_on_a_question_goes_only_if_it_holds_the_value(rest):
    rest.upload([{"who": "her", "text": "Hello there"}, {"who": "y", "text": "Good morning"}])

    def waiting(who):
        rows = [{"who": who, "text": f"Parcel {n}"} for n in range(3)]
        return rest.upload(rows, text_columns=["body"], ends="needs_input")["id"]

    hers, anothers = waiting("her"), waiting("y")
    pdf = SimpleUploadedFile("scan.pdf", b"%PDF-1.7 and so on")
    unreadable = rest.upload(None, file=pdf, ends="failed")["id"]

    touched = erase(rest, column="who", values=["her"])

    assert [each["id"] for each in touched["uploads"]] == [hers]
    assert [each["name"] for each in touched["unsearched"]] == ["scan.pdf"]
    for pk, status in ((hers, 404), (anothers, 200), (unreadable, 200)):
        rest.get(f"datasets/{pk}/", status=status)


@pytest.mark.parametrize("column", ["text", "body"])
def test_the_page_takes_a_text_of_several_lines(rest, owner, project, column):
    mail = "Hello,\nmy wombatique is late.\nThanks"
    rest.upload([{"body": x} for x in (mail, "Thanks", "Hello,", "Bye")], text_columns=["body"])
    browser, form = signed_in_as(owner), {"place": f"column:{column}"}

    def look(values):
        return browser.post(url("preview-erasure", project), form | {"values": values}).text

    assert "Erase 2 rows of “Thanks” and 1 other value" in look("Thanks\r\nBye")
    typed = mail.replace("\n", "\r\n")
    assert "Erase 1 row of “Hello," in look(typed)
    for _ in range(2):  # The second tab must not take the text apart, now that its row has gone.
        browser.post(url("erasures", project), form | {"values": typed, "value_count": 1})
        work_off()
    assert sorted(Row.objects.values_list("text", flat=True)) == ["Bye", "Hello,", "Thanks"]


def test_bad_requests_name_their_cause_and_start_nothing(rest, owner, project):
    rest.upload([{"who": "x", "text": "Hello there"}, {"who": "y", "text": "Good morning"}])
    for body, cause in (
        ({}, "Give one of these"),
        ({"column": "who", "values": ["x"], "item_ids": ["x"]}, "Give one of these"),
        ({"values": ["x"]}, "Name the column"),
        ({"column": "who"}, "Give 1 to 100,000 values"),
        ({"item_ids": []}, "Give 1 to 100,000 values"),
        ({"column": "who", "values": ["x", " "]}, "is empty"),
        ({"column": "whom", "values": ["x"]}, "Choose from “who”, “text”"),
    ):
        assert cause in rest.post(f"{rest.project}erasures/", status=400, **body)["error"]
    assert not project.erasures.exists()
    assert erase(rest, column="who", values=["%", "'); --", "{x}", "X"])["rows"] == 0

    started = rest.post(f"{rest.project}erasures/", column="who", values=["x"])
    refused = signed_in_as(owner).post(url("work-cancel", "erasure", started["id"]))
    assert "cannot be cancelled" in refusals(refused)[0]
    assert "under way" in rest.call("delete", rest.project, 409)["error"]


def test_any_choice_of_a_texts_sentences_bears_its_marks():
    draw, lines = random.Random(0), [row["text"] for row in sample("train")]
    hers, others = lines[::2], lines[1::2]
    for _ in range(300):
        text = draw.choice([" ", "\n", "\n\n", "<br>"]).join(draw.sample(hers, 25))
        marks, cleaned = set(prompts.marks_of([text])), clean(text)
        spans = sentences(cleaned)
        chosen = sorted({0, *draw.sample(range(len(spans)), min(len(spans), draw.randint(1, 5)))})
        shown = GAP.join(cleaned[slice(*spans[at])] for at in chosen)
        assert prompts.bears(marks, shown)
        assert prompts.bears(marks, cleaned[: spans[chosen[-1]][1]])
        assert not prompts.bears(marks, " ".join(draw.sample(others, 4)))


def test_a_prompt_that_was_on_its_way_during_the_search_is_not_kept(rest, project, stand_in):
    def search_meanwhile(*_):
        project.erasures.create(status="succeeded", swept_at=timezone.now())
        return "a"

    llm = slots.describe(STAND_IN_LLM)
    stand_in.answer = search_meanwhile
    call = llm_calls.ask(
        project.pk, llm, Question("wombatique", ("a", "b"), (), "cicle"), lambda: None
    )

    assert call.label == "a"
    assert places_with("wombatique") == set()
