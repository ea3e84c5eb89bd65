import re

from django.test import Client
from django.urls import reverse

from shortlist.classifiers.presets.variants import METHOD_NAMES
from shortlist.platform.models import Experiment
from tests.fixtures import import_rows, sample, work_off
from tests.platform.experiments.running import small_experiment
from tests.stand_in import STAND_IN_LLM

CHARTS = ["Learning curves", "Accuracy against cost", "Ranks", "Accuracy against k", "weights"]


def browser_of(user):
    client = Client()
    client.force_login(user)
    return client


def hidden_fields(response):
    """What the page's form sends back."""
    fields = {}
    for name, value in re.findall(
        r'type="hidden" name="(\w+)"(?: value="([^"]*)")?', response.text
    ):
        fields.setdefault(name, []).append(value)
    return fields


def filled_in(response, **changes):
    form = response.context["form"]
    values = {bound.name: bound.value() for bound in form if bound.value() not in (None, False)}
    return values | changes


def test_all_methods_from_the_form_to_a_new_model(owner, project, dataset, stand_in, encoder):
    browser, new = browser_of(owner), reverse("new-experiment", args=[project.pk])
    changes = {"methods": METHOD_NAMES, "test_size": 2, "learning_rows": 1, "train_sizes": "36, 48"}
    estimate = browser.post(new, filled_in(browser.get(new), meta_sel_k="3", **changes))
    assert estimate.context["estimate"].cells == 38
    assert not Experiment.objects.exists()
    assert "36, 48" in browser.post(new, hidden_fields(estimate) | {"change": ""}).text

    page = browser.post(new, hidden_fields(estimate) | {"start": ""}).url
    assert Experiment.objects.get().grid["online"] is False
    assert browser.get(page, {"finished": 0}, headers={"HX-Request": "true"}).status_code == 204
    work_off()
    results = browser.get(page, {"finished": 0, "size": 36}, headers={"HX-Request": "true"})
    assert "36 training rows" in results.text
    assert [title for title in CHARTS if f"{title}</h2>" not in results.text] == []
    links = dict(map(reversed, re.findall(r'href="(/cells/\d+/)">([^<]+)<', results.text)))
    assert set(links) == {*METHOD_NAMES, "meta-sel (k=3)"}

    assert "Quoted texts are data" in browser.get(links["meta-sel"]).text
    assert "for comparison only" in browser.get(links["random"]).text
    browser.post(links["meta-sel"] + "train/")
    assert (project.models.get().preset, project.models.get().llm_name) == (
        "meta-sel",
        STAND_IN_LLM,
    )


def test_selection_alone_starts_at_once_and_texts_stay_text(owner, project):
    rows = [row | {"text": "<script>" + row["text"]} for row in sample("train")[:60]]
    import_rows(owner, project, rows)
    browser, new = browser_of(owner), reverse("new-experiment", args=[project.pk])
    form = browser.get(new, {"grid": "selection"})
    assert "whole numbers" in browser.post(new, filled_in(form, train_sizes="1,000")).text
    page = browser.post(new, filled_in(form)).url
    work_off()
    assert "How well each method chooses examples" in browser.get(page).text
    cell = browser.get(reverse("cell", args=[project.cells.all()[1].pk])).text
    assert "&lt;script&gt;" in cell
    assert "<script>" not in cell


def test_viewers_read_editors_change_and_outsiders_find_nothing(team, project, dataset):
    experiment = small_experiment(team["owner"], project, dataset)
    cell = experiment.cells.first()
    browsers = [browser_of(team[name]) for name in ("outsider", "viewer", "editor")]
    for method, name, subject, statuses in [
        ("get", "experiments", project, [404, 200, 200]),
        ("get", "experiment", experiment, [404, 200, 200]),
        ("get", "experiment-csv", experiment, [404, 200, 200]),
        ("get", "experiment-md", experiment, [404, 200, 200]),
        ("get", "cell", cell, [404, 200, 200]),
        ("get", "new-experiment", project, [404, 403, 200]),
        ("post", "train-from-cell", cell, [404, 403, 302]),
        ("post", "delete-experiment", experiment, [404, 403, 302]),
    ]:
        url = reverse(name, args=[subject.pk])
        assert [getattr(browser, method)(url).status_code for browser in browsers] == statuses, name
    assert not Experiment.objects.exists()
