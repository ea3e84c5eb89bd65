"""Texts as pages show them: cleaned, with what decided their label marked."""

import pytest
from django.utils.html import escape

from shortlist.platform.review import labellings
from shortlist.platform.runs import runs, theme_scans
from tests.fixtures import finish, import_rows, sample
from tests.web.visits import signed_in_as, url


def as_mail(text, rules=300):
    styles = "p.note { margin: 0 }\n" * rules
    return f"<html><head><style>{styles}</style></head><body><p>{escape(text)}</p></body></html>"


@pytest.fixture
def mails(owner, project):
    rows = [{"text": as_mail(row["text"])} for row in sample("test")[:30]]
    return import_rows(owner, project, rows)


def test_pages_show_the_cleaned_text_and_keep_the_original_as_text(owner, project, model, mails):
    run, client = finish(runs.create_run(owner, project, model, mails)), signed_in_as(owner)
    first, said = run.predictions.order_by("row_id").first(), sample("test")[0]["text"]
    listed = client.get(url("predictions", run)).text
    assert escape(said) in listed
    assert "p.note" not in listed
    for address in (url("prediction", first), f"{url('review', run)}?prediction={first.pk}"):
        page = client.get(address).text
        assert f">{escape(said)}</p>" in page
        assert f">{escape(first.row.text)}</pre>" in page
    drawn = theme_scans._draw(run.predictions.all(), 30)
    assert [row.candidate.text for row in drawn] == [row["text"] for row in sample("test")[:30]]


def test_a_plain_text_has_no_original_to_show(owner, run):
    page = signed_in_as(owner).get(url("prediction", run.predictions.first())).text
    assert "Show the original" not in page


def test_a_labelling_groups_what_was_said_after_a_long_head(owner, project):
    rows = [{"text": as_mail(row["text"])} for row in sample("train")[:80]]
    dataset = import_rows(owner, project, rows)
    themes = labellings.themes_of(finish(labellings.create_labelling(owner, project, dataset)))
    assert len(themes) > 1
    assert {text for theme in themes for text in theme["texts"]} <= {
        row["text"] for row in sample("train")[:80]
    }
