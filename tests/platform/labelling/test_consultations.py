"""Labellings that have an LLM, against a stand-in server."""

import pytest

from shortlist.classifiers.labelling.forecast import Forecast
from shortlist.jobs.models import Job
from shortlist.jobs.worker import work_once
from shortlist.platform.annotations import llm_labels
from shortlist.platform.llm import llm_calls
from shortlist.platform.models import (
    Annotation,
    Consultation,
    Labelling,
    LLMCall,
    Model,
    Source,
    Vote,
)
from shortlist.platform.projects import labels
from shortlist.platform.review import merging
from shortlist.platform.training import fitting
from tests.fixtures import import_rows, sample, skip_waits, work_off
from tests.platform.labelling.test_labellings import answer, start
from tests.stand_in import knows
from tests.web.visits import signed_in_as, url

NAMES = sorted({row["label"] for row in sample("train")})[:10]
ROWS = [row for row in sample("train") if row["label"] in NAMES][:220]
TRUTH = {row["text"]: row["label"] for row in ROWS}


def truly(row):
    return TRUTH[row["text"]]


def answer_at_once(project, rows):
    ids, field = dict(project.labels.values_list("name", "pk")), project.field
    within = {"project": project, "field": field, "source": Source.QUEUE}
    Annotation.objects.bulk_create(
        Annotation(row=row, text_key=row.text_key, label_id=ids[TRUTH[row.text]], **within)
        for row in rows
    )


@pytest.fixture
def address(api, owner, project, stand_in, monkeypatch):
    """Of a labelling whose trial has begun, though the LLM has not been asked yet."""
    monkeypatch.setattr("shortlist.classifiers.labelling.llm_rounds.ROUND_TEXTS", 20)
    monkeypatch.setattr("shortlist.classifiers.labelling.llm_rounds.MOST_CALLS", 70)
    never = Forecast(100, audit_now=False)
    monkeypatch.setattr("shortlist.classifiers.labelling.guessing.forecast", lambda *_, **__: never)
    stand_in.answer = knows(TRUTH)
    texts = import_rows(owner, project, [{"text": row["text"]} for row in ROWS], "raw.csv")
    labels.add_labels(owner, project.field, NAMES)
    answer_at_once(project, texts.rows.order_by("position")[:100])
    made = api.post(f"/api/v1/projects/{project.pk}/labellings/", {"dataset": texts.pk}).json()
    assert "will be tried" in made["llm"]["sentence"]
    address = f"/api/v1/labellings/{made['id']}/"
    work_off(["cpu"])
    state = api.get(address).json()
    assert not state["learning"]
    assert "is being tried" in state["llm"]["sentence"]
    return address


def test_a_good_llm_labels_doubtful_texts_and_people_overrule_it(
    api, owner, project, address, stand_in
):
    work_once("llm")
    work_off(["cpu"])
    steps = Job.objects.filter(step="ask-votes").values("kind", "work_id", "step", "arguments")
    assert Job.objects.bulk_create(Job(**step, queue="llm") for step in steps)  # Each runs twice.
    work_off()
    state, labelling = api.get(address).json(), Labelling.objects.get()
    llm, labelled = state["llm"], llm_labels.standing(labelling.field)
    assert (state["answered"], state["learning"], llm["verdict"]) == (100, False, "use")
    assert llm["calls"] == stand_in.calls == 70
    assert llm["model_labelled"] == labelled.count() > 20
    assert f"{labelled.count()} texts are model-labelled" in llm["sentence"]
    assert llm["sentence"] in signed_in_as(owner).get(url("labelling", labelling)).text
    assert all(chat.text not in dict(chat.examples) for chat in stand_in.answered)

    voted = labelling.run.predictions.filter(decided_by="llm", confidence__gte=0.5)
    assert {(x.row_id, x.predicted_label) for x in voted} == {
        (x.row_id, x.label.name) for x in labelled
    }
    gains = [
        (TRUTH[x.row.text] == x.predicted_label) - (TRUTH[x.row.text] == x.base_label)
        for x in voted
    ]
    assert sum(gains) > 5
    first, gone = voted.first(), voted.last().row
    assert first.row.text in first.llm_call.prompt
    other = next(name for name in NAMES if name != first.predicted_label)
    api.post(f"{address}answers/", {"answers": [{"id": first.pk, "label": other}]}, format="json")
    assert api.get(address).json()["llm"]["model_labelled"] == llm["model_labelled"] - 1
    assert api.get(f"/api/v1/predictions/{first.pk}/").json()["final_label"] == other

    erasure = {"column": "text", "values": [gone.text]}
    sent = api.post(f"/api/v1/projects/{project.pk}/erasures/", erasure, format="json")
    assert sent.status_code == 202
    work_off()
    assert not Vote.objects.filter(text_key=gone.text_key).exists()
    assert not LLMCall.objects.filter(prompt__contains=gone.text).exists()
    assert api.get(address).json()["llm"]["model_labelled"] > 20


def test_people_finish_learning_while_the_llm_is_down(api, project, address, stand_in):
    stand_in.fault = "503"
    state = answer(api, address, 5, truly)
    assert (state["status"], state["learning"], state["answered"]) == ("succeeded", False, 105)
    assert "need not wait" in state["llm"]["sentence"]
    assert "503" in state["llm"]["error"]
    assert Labelling.objects.get().learnt_decisions == 105

    answer_at_once(project, Labelling.objects.get().dataset.rows.filter(position__gte=100))
    while (state := api.get(address).json())["phase"] != "classifying":
        assert work_once("cpu")
    assert [step.function for step in fitting.plan(Model.objects.get())] == [fitting.fit]
    assert "trained without it" in state["llm"]["sentence"]
    calls = stand_in.calls
    skip_waits()
    work_off(["llm"])
    assert (stand_in.calls, Job.objects.filter(queue="llm").count()) == (calls, 0)


def test_a_round_outlives_a_stop_and_changed_labels_but_not_its_labelling(
    api, owner, project, address, stand_in, monkeypatch, caplog
):
    client, consultation = signed_in_as(owner), Consultation.objects.get()
    stop = url("work-cancel", "consultation", consultation.pk)
    assert stop in client.get(url("labelling", consultation.labelling)).text
    client.post(stop)
    by_name = {label.name: label for label in project.labels.all()}
    labels.change_label(owner, by_name[NAMES[0]], name="Renamed")
    merging.merge_label(owner, by_name[NAMES[1]], by_name[NAMES[2]])
    assert "has stopped" in answer(api, address, 1, truly)["llm"]["sentence"]
    assert stand_in.calls == 0

    today = {NAMES[0]: "Renamed", NAMES[1]: NAMES[2]}
    stand_in.answer = knows({text: today.get(name, name) for text, name in TRUTH.items()})
    assert api.post(f"{address}resume/").status_code == 200

    def ask_and_delete(*arguments, ask=llm_calls.ask):
        call = ask(*arguments)
        if stand_in.calls == 41:
            assert api.get(address).json()["llm"]["verdict"] == "use"
            assert api.delete(address).status_code == 204
        return call

    monkeypatch.setattr(llm_calls, "ask", ask_and_delete)
    work_off()
    offered = {name for chat in stand_in.answered for name in chat.candidates}
    assert offered == {"Renamed", *NAMES[2:]}
    assert (stand_in.calls, Vote.objects.count(), Job.objects.count()) == (41, 0, 0)
    assert "raised an error" not in caplog.text


def test_it_says_that_tags_go_without_the_llm(api, owner, project, stand_in):
    texts = import_rows(owner, project, [{"text": row["text"]} for row in ROWS[:20]])
    state = api.get(start(api, texts, labels=NAMES, takes_several=True)).json()
    assert "not used while tags are learnt" in state["llm"]["sentence"]
    assert (state["llm"]["error"], Consultation.objects.count()) == ("", 0)
