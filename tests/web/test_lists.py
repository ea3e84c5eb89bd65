"""Lists page in a stable order, and run the same queries however long they are."""

import html
import re
from datetime import UTC, datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from shortlist.platform.models import Comparison, Doubt, Project, User
from shortlist.platform.projects import activity, labels, members, projects
from shortlist.platform.review import merging, reviews
from shortlist.web import predictions
from shortlist.web.paging import PAGE_ROWS
from tests.web.visits import signed_in_as, url


def pages_from(client, address, direction):
    """Follow Next or Previous to the end, and a search's requests for more on the way."""
    pages = []
    while address:
        response = client.get(html.unescape(address))
        if more := re.search(r'hx-get="([^"]+reached=[^"]+)"', response.text):
            address = more[1]
            continue
        pages.append([row.pk for row in response.context["page"].rows])
        link = re.search(rf'href="([^"]+)" rel="{direction}"', response.text)
        address = link and link[1]
    return pages


def assert_lists(client, address, expected):
    forwards = pages_from(client, address, "next")
    backwards = pages_from(client, f"{address}&before=end", "prev")
    assert [pk for page in forwards for pk in page] == expected
    assert [pk for page in reversed(backwards) for pk in page] == expected
    assert {len(page) for page in forwards[:-1] + backwards[:-1]} <= {PAGE_ROWS}


def test_predictions_page_in_input_order_from_either_end(owner, run, monkeypatch):
    client, address = signed_in_as(owner), url("predictions", run)
    everything = list(run.predictions.select_related("row").order_by("row__position"))
    # An update moves a row within its table, which shows up any order that is left to chance.
    run.predictions.filter(pk__in=[p.pk for p in everything[::3]]).update(priority=0)
    cases = {
        "": everything,
        "search=E": [p for p in everything if "e" in p.row.text.lower()],
        "search=%25": [p for p in everything if "%" in p.row.text],
        "wrong=true": [p for p in everything if p.true_label != p.predicted_label],
        "true_label=Return": [p for p in everything if p.true_label == "Return"],
        "min_confidence=20": [p for p in everything if p.confidence >= 0.2],
    }
    assert len(cases["search=E"]) > 2 * PAGE_ROWS
    # So that the search and the true label go a stretch at a time, as they do in a large run.
    monkeypatch.setattr(predictions, "STRETCH_ROWS", 45)
    for query, expected in cases.items():
        assert_lists(client, f"{address}?{query}", [p.pk for p in expected])


def test_a_log_pages_newest_first_though_its_times_are_equal(owner, project):
    for number in range(2 * PAGE_ROWS - 1):
        activity.record(owner, project, "counted", number)
    project.activity.update(created_at=datetime(2026, 1, 1, tzinfo=UTC))
    newest_first = sorted(project.activity.values_list("pk", flat=True), reverse=True)
    assert_lists(signed_in_as(owner), f"{url('activity', project)}?", newest_first)


@pytest.mark.parametrize("query", ["after=-1", "after=9" + "9" * 30, "before=%00", "after=²"])
def test_a_mangled_cursor_gives_a_page(owner, project, query):
    assert signed_in_as(owner).get(f"{url('activity', project)}?{query}").context["page"].rows


def copy_of(thing, **changes):
    copy = type(thing).objects.get(pk=thing.pk)
    copy.pk = None
    for name, value in changes.items():
        setattr(copy, name, value)
    copy.save()
    return copy


def test_no_list_runs_more_queries_as_it_grows(owner, project, dataset, model, run):
    User.objects.filter(pk=owner.pk).update(is_staff=True)
    client = signed_in_as(owner)
    lists = "project datasets models runs queues labels members activity webhooks new-run compare"
    addresses = [url(route, project) for route in lists.split()]
    addresses += [url("projects"), url("people"), url("doubts", model), url("review", run)]
    addresses += [url("dataset", dataset), f"{url('predictions', run)}?review_state=reviewed"]
    addresses += [url(f"admin:platform_{name}_changelist") for name in ("project", "run")]
    addresses += [f"{url('admin:platform_prediction_changelist')}?run={run.pk}&state=reviewed"]
    unreviewed = iter(run.predictions.all())

    def grow(number):
        person = User.objects.create_user(f"person{number}")
        members.set_member(owner, project, person.username, "reviewer")
        projects.create_project(owner, f"Project {number}")
        label = labels.add_label(owner, project.field, f"Label {number}")
        merging.merge_label(owner, labels.add_label(owner, project.field, f"Alias {number}"), label)
        reviews.review_prediction(person, next(unreviewed), label.name)
        Doubt.objects.create(model=model, row=dataset.rows.all()[number], label=label, score=1)
        another = copy_of(model, number=number)
        another.datasets.add(copy_of(dataset))
        rival = copy_of(run, number=number, model=another)
        Comparison.objects.create(project=project, baseline=run, candidate=rival)
        projects.promote(owner, another)

    def queries():
        counts = {}
        for address in addresses:
            with CaptureQueriesContext(connection) as seen:
                assert client.get(address).status_code == 200
            counts[address] = len(seen)
            assert not [query for query in seen if " OFFSET " in query["sql"]]
        return counts

    grow(2)
    client.get(url("review", run))  # From now on this reviewer holds a row.
    few = queries()
    for number in range(3, 8):
        grow(number)
    assert Project.objects.count() == 7
    assert queries() == few
