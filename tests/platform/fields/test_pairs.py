"""A person's answer in one field that rules out the model's in another."""

from dataclasses import replace

import pytest

from shortlist import classifiers
from shortlist.platform.audits import audits
from shortlist.platform.models import Check, Run
from shortlist.platform.models.states import SENT_TO_REVIEW
from shortlist.platform.review import reviews
from shortlist.platform.runs import acceptance, asking
from shortlist.platform.runs.metrics import recount
from shortlist.platform.runs.predictions import as_classified
from shortlist.platform.training import model_files
from shortlist.platform.training.loaded import Loaded
from tests.platform.fields.tickets import only, tickets

FIELDS = ["topic", "area"]
TRAIN, TEST = tickets("train", 400), tickets("test", 30)
OTHER = {
    "Money": {"area": "Parcel", "topic": "Wrong item"},
    "Parcel": {"area": "Money", "topic": "Invoice"},
}


@pytest.fixture
def run(rest):
    model = rest.train(rest.upload(only(TRAIN, *FIELDS), label_column=FIELDS), target_accuracy=0.6)
    return Run.objects.get(pk=rest.run(model, rest.upload(only(TEST)))["id"])


def answer(topic, *fields, against=True):
    area = topic.parts[1].predicted_label
    said = OTHER[area] if against else {"area": area, "topic": topic.predicted_label}
    answers = {name: said[name] for name in fields}
    return reviews.review_fields(topic.run.created_by, topic, answers, blind=True)[0].pk


def assert_counts_hold(run):
    for part in Run.objects.get(pk=run.pk).parts:
        assert part.metrics == recount(part)


def test_a_label_is_ruled_out_for_as_long_as_the_answer_stands(rest, run, monkeypatch):
    topic, second, third = run.predictions.filter(~SENT_TO_REVIEW)[:3]
    path = f"predictions/{topic.pk}/"
    before = rest.get(path)
    upper = answer(topic, "area")
    rest.post(f"runs/{run.pk}/accept/", review_state="open")
    ruled_out = rest.get(path)
    assert [ruled_out[x] for x in ("review_reason", "bulk_accept", "final_label")] == [
        "pair",
        None,
        "",
    ]
    assert not rest.export({"id": run.pk})[topic.row.position]["final_label"]
    rest.post(f"reviews/{upper}/undo/")
    assert rest.get(path) == before
    answer(topic, "area")
    answer(topic, "area", against=False)
    assert not rest.get(path)["needs_review"]

    lower = answer(second, "topic")
    answer(second, "area")
    rest.post(f"reviews/{lower}/undo/")
    assert rest.get(f"predictions/{second.pk}/")["review_reason"] == "pair"
    assert_counts_hold(run)

    # What was accepted in bulk is not the label that an LLM's answer then puts there.
    rest.post(f"runs/{run.pk}/accept/", review_state="accepted")
    accept = run.predictions.get(pk=third.pk).bulk_accept
    other = OTHER[third.parts[1].predicted_label]["topic"]
    moved = replace(as_classified(third), label=other, review_reason="pair")
    asking._move_lower_fields(run, {0: moved}, [third.row_id])
    assert rest.get(f"predictions/{third.pk}/")["bulk_accept"] is None
    assert run.bulk_accepts.get(pk=accept.pk).rows == accept.rows - 1

    loads, load = [], classifiers.Fitted.load
    monkeypatch.setattr(classifiers.Fitted, "load", lambda *a: loads.append(1) or load(*a))
    monkeypatch.setattr(model_files, "_models", Loaded(model_files._load_model, room=1))
    for _ in range(2):
        rest.post(f"models/{run.model_id}/classify/", texts=["Where is my parcel?"])
    assert len(loads) == len(FIELDS)


def test_an_audit_counts_the_mistakes_that_another_field_gave_away(rest, run):
    accepted = run.predictions.filter(~SENT_TO_REVIEW).order_by(acceptance.SCORE.desc())
    rest.post(f"runs/{run.pk}/audit/", rows=1)
    early = accepted.filter(checks=None).first()
    answer(early, "area")
    rest.post(f"runs/{run.pk}/audit/", rows=len(TEST))
    assert Check.objects.get(prediction=early).was_accepted

    wrong, right, undone = accepted.exclude(checks=None)[:3]
    answer(wrong, "area", "topic")
    answer(right, "area", "topic", against=False)
    mistyped = answer(undone, "area")
    assert rest.get(f"runs/{run.pk}/audit/")["accuracy"] == 0.5

    # Once the audit decides, it says how a reopened row would stand.
    acceptance.accept_from(run, audits.audit_of(run), None)
    rest.post(f"reviews/{mistyped}/undo/")
    assert rest.get(f"predictions/{undone.pk}/")["review_reason"] == "audit"
    acceptance.accept_from(run, audits.audit_of(run), 0.0)
    assert rest.get(f"runs/{run.pk}/audit/")["accuracy"] == 0.5
    assert rest.get(f"predictions/{early.pk}/")["review_reason"] == "pair"
    assert_counts_hold(run)
