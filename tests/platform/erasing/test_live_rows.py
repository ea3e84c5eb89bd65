"""Live rows, by the caller's id and by their text."""

from datetime import timedelta

from django.db.models import F

from shortlist.jobs.sweep import sweep
from shortlist.platform.live import storing
from shortlist.platform.models import Delivery, LiveRow, Model, Watch
from tests.fixtures import work_off
from tests.platform.erasing.searching import erase, places_with
from tests.platform.erasing.test_models import HER, SECRETS, labelled
from tests.platform.live.calling import age, let_it_watch
from tests.platform.live.conftest import told
from tests.platform.live.test_watching import CAKES
from tests.web.visits import signed_in_as, url

__all__ = ["told"]


def test_live_rows_go_with_their_ids_prompts_and_lessons(rest, owner, project, stand_in, told):
    rows = labelled()
    first = rest.train(
        rest.upload([*rows, rows[0] | {"text": "Thanks", "who": "her"}]),
        preset="cicle",
        target_coverage=0.999,
    )
    rest.post(f"models/{first['id']}/promote/")
    texts = {"zanzibarq": SECRETS[0], "b": SECRETS[1], "c": "Thanks", "d": "Thanks"}
    items = [{"id": item, "text": text} for item, text in texts.items()]
    answers = rest.post(f"{rest.project}classify/", items=items, store=True)["predictions"]
    rest.post(f"predictions/{answers[0]['id']}/reviews/", label="Wrong item")
    # The id passes to another text, and the earlier row is no less hers.
    again = [{"id": "zanzibarq", "text": SECRETS[2]}]
    rest.post(f"{rest.project}classify/", items=again, store=True)
    feedback = {"items": [{"id": item, "label": "Invoice"} for item in texts]}
    path = f"/api/v1/{rest.project}feedback/"
    assert (
        rest.client.post(path, feedback, format="json", HTTP_IDEMPOTENCY_KEY="k").status_code < 300
    )
    rest.post(f"predictions/{answers[1]['id']}/reviews/", label="Wrong item")
    retrained = rest.done(f"models/{first['id']}/retrain/", "models")
    before = rest.get(f"{rest.project}live/")["days"]
    assert places_with("wombatique") == {"row", "llmcall", "files"}
    assert places_with("zanzibarq") >= {"row", "delivery"}

    touched = erase(rest, item_ids=["zanzibarq"])

    assert (touched["live_rows"], [x["id"] for x in touched["models"]]) == (2, [retrained["id"]])
    assert places_with("zanzibarq", SECRETS[0], SECRETS[2]) == set()
    assert places_with(SECRETS[1]) == {"row", "llmcall", "files"}
    assert Delivery.objects.filter(payload__item_id="b").exists()
    assert erase(rest, column="text", values=[SECRETS[1]])["live_rows"] == 1
    assert places_with("wombatique") == set()
    # Two callers have said what she did, so that text is not hers alone.
    assert erase(rest, column="who", values=["her"])["live_rows"] == 0
    assert LiveRow.objects.count() == 2
    assert rest.get(f"{rest.project}live/")["days"] == before
    assert rest.post(f"{rest.project}classify/", items=items[:1], store=True)["predictions"][0][
        "id"
    ]
    work_off()
    assert signed_in_as(owner).get(url("live", project)).status_code == 200


def test_a_label_that_expired_rows_taught_outlasts_an_erasure(rest, owner, project):
    first = rest.train(rest.upload(labelled()), preset="cicle")
    rest.post(f"models/{first['id']}/promote/")
    rest.post(f"{rest.project}labels/", name="Cakes")
    rest.call("patch", f"{rest.project}live/", keeps_labelled=False)
    items = [*CAKES[:30], {"id": "zanzibarq", "text": "A wombatique wedding cake"}]
    rest.post(f"{rest.project}classify/", items=items, store=True)
    rest.post(f"{rest.project}feedback/", items=[{"id": x["id"], "label": "Cakes"} for x in items])
    served = rest.done(f"models/{first['id']}/retrain/", "models")
    rest.post(f"models/{served['id']}/promote/")
    age(31)
    sweep()
    assert not LiveRow.objects.exists()
    assert places_with("zanzibarq") == set()

    def cakes():
        answers = rest.post(f"{rest.project}classify/", items=CAKES[30:])["predictions"]
        return {each["predicted_label"] for each in answers}

    assert (erase(rest, item_ids=["nobody"])["models"], cakes()) == ([], {"Cakes"})
    touched = erase(rest, item_ids=["zanzibarq"])
    assert (touched["expired_rows"], touched["models"][0]["lost_labels"]) == (1, [])
    assert (places_with("wombatique"), cakes()) == (set(), {"Cakes"})
    assert (erase(rest, column="who", values=["c3"])["lost_texts"], cakes()) == (0, {"Cakes"})

    # No new model learns them, and they go with the last model that did.
    newer = rest.done(f"models/{served['id']}/retrain/", "models")
    assert "Cakes" not in newer["labels"]
    rest.post(f"models/{first['id']}/promote/")
    rest.call("delete", f"models/{newer['id']}/")
    assert "learntanswer" in places_with("wedding cake")
    rest.call("delete", f"models/{served['id']}/")
    assert places_with("wedding cake") == set()


def test_a_plain_call_keeps_no_text_and_its_answer_is_reused(rest, stand_in):
    model = rest.train(rest.upload(labelled()), preset="cicle", target_coverage=0.999)
    [plain] = rest.post(f"models/{model['id']}/classify/", texts=SECRETS[:1])["predictions"]
    assert (plain["decided_by"], places_with("wombatique")) == ("llm", set())

    stand_in.fault = "503"
    [kept] = rest.post(f"models/{model['id']}/classify/", texts=SECRETS[:1], store=True)[
        "predictions"
    ]

    assert kept["predicted_label"] == plain["predicted_label"]
    assert SECRETS[0] in rest.get(f"predictions/{kept['id']}/")["llm_call"]["prompt"]


def test_a_prompt_that_is_stored_with_its_row_after_the_search_is_not_kept(
    rest, stand_in, monkeypatch
):
    rows = labelled()
    dataset = rest.upload([*rows, rows[0] | {"text": SECRETS[0], "who": "her"}])
    model = rest.train(dataset, preset="cicle", target_coverage=0.999)
    keep, prompts = storing._keep, []

    def erase_first(served, answers, keys):
        prompts.append(answers[0].llm_call.prompt)
        erase(rest, **HER)
        return keep(served, answers, keys)

    monkeypatch.setattr(storing, "_keep", erase_first)
    rest.post(f"models/{model['id']}/promote/")
    rest.post(f"{rest.project}classify/", texts=["My blue one never came"], store=True)

    assert "wombatique" in prompts[0]
    assert (places_with("wombatique"), LiveRow.objects.count()) == (set(), 1)


def test_the_watch_goes_on_past_a_withdrawn_model(rest, project):
    dataset = rest.upload(labelled())
    rest.post(f"models/{rest.train(dataset, preset='cicle')['id']}/promote/")
    rest.post(f"{rest.project}classify/", texts=[f"Parcel {n}" for n in range(30)], store=True)
    Watch.objects.update(looked_at=F("looked_at") - timedelta(hours=2))
    Model.objects.update(status="failed", file="", policy=None)  # as an erasure leaves it

    let_it_watch()

    assert project.watch.is_ready, project.watch.error
