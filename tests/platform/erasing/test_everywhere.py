"""One customer's texts reach every place that can hold them, and then none does."""

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile

from shortlist.platform.models import Dataset, Model, Run, Trail
from tests.fixtures import csv_file, work_off
from tests.platform.erasing.searching import erase, places_with
from tests.platform.experiments.running import small_experiment
from tests.platform.fields.tickets import tickets
from tests.stand_in import STAND_IN_LLM
from tests.web.visits import signed_in_as, url

ADDRESS = "zofia@quillfeather.example"
RARE = ["quillfeather", "wombatique", "zanzibarq", "marzipanz", "xylophant", "brumbleton"]
MAIL = (
    '<p>Refund for "wombatique" café</p><p>'
    + " ".join(f"Week {n} has passed and my zanzibarq refund is not here." for n in range(40))
    + "</p><p>Kind regards,<br>Zofia Quillfeather</p>"
)


def customers(name, count, word):
    """The first rows and the last are hers, and somebody else says thanks as she does."""
    rows = [row | {"customer": f"c{n}"} for n, row in enumerate(tickets(name, count))]
    hers = [row | {"text": f"{row['text']} {word}", "customer": ADDRESS} for row in rows[:6]]
    hers[0] |= {"text": f"{MAIL} {word}"}
    hers[1] |= {"customer": f" {ADDRESS.upper()}"}
    conflict = hers[2] | {"topic": "Invoice" if hers[2]["topic"] != "Invoice" else "Wrong item"}
    thanks = rows[0] | {"text": "Thanks"}
    return [*hers, *rows, thanks, thanks | {"customer": ADDRESS}, conflict]


def test_erasing_a_customer(rest, owner, project, stand_in):
    labelled = csv_file(customers("train", 30, "marzipanz")).read()
    labelled += f"brumbleton,{ADDRESS},a,b,c,d,e\r\nstays,c1,a,b,c,d,e\r\n".encode()
    train = rest.upload(
        None,
        file=SimpleUploadedFile("train.csv", labelled),
        text_columns=["text"],
        label_column=["topic", "tags"],
        label_separator="|",
    )
    new = customers("test", 7, "xylophant")
    inbox = rest.upload(
        new, text_columns=["text"], label_column=["topic", "tags"], label_separator="|"
    )
    waiting = rest.upload(new, preview=True, ends="needs_input")
    unrelated = rest.upload(tickets("test", 9), preview=True, ends="needs_input")
    first = rest.train(train, llm_policy="always", target_coverage=0.999)
    run = rest.run(first, inbox)
    items = [{"id": "t-1", "text": new[3]["text"]}, {"id": "t-2", "text": "Where is my parcel?"}]
    by_items = rest.done(f"{rest.project}runs/", "runs", model=first["id"], items=items)
    predictions = rest.listed(f"runs/{run['id']}/predictions/")
    for prediction in (*predictions[:8], predictions[-2]):
        rest.post(f"predictions/{prediction['id']}/reviews/", label=prediction["true_label"])
    retrained = rest.done(f"models/{first['id']}/retrain/", "models")
    derived = rest.done(f"models/{retrained['id']}/derive/", "models", target_accuracy=0.8)
    rest.post(f"models/{retrained['id']}/promote/")
    rest.post(f"{rest.project}classify/", texts=[MAIL, "brumbleton"])
    bare = rest.upload([row | {"text": f"Re: {row['text']}"} for row in new], label_column="")
    labelling = rest.done(f"{rest.project}labellings/", "labellings", dataset=bare["id"], llm="")

    def hand_out():
        path = f"/api/v1/labellings/{labelling['id']}/next/"
        return rest.client.post(path, {"rows": 100}, HTTP_IDEMPOTENCY_KEY="k").json()

    rest.post(f"runs/{run['id']}/audit/", rows=40)
    rest.client.post(
        f"/api/v1/datasets/{waiting['id']}/mend/", {"preview": True}, HTTP_IDEMPOTENCY_KEY="m"
    )
    handed = hand_out()
    Run.objects.get(pk=run["id"]).themes.create(
        words=["xylophant"], rows=1, estimated_rows=1, typical=[predictions[3]["id"]],
        text_keys=[Dataset.objects.get(pk=inbox["id"]).rows.get(position=3).text_key],
    )  # fmt: skip
    datasets = [Dataset.objects.get(pk=each["id"]) for each in (train, inbox)]
    small_experiment(
        owner, project, *datasets, methods=["cicle"], llms=[STAND_IN_LLM], test_size=40
    )
    default_storage.save(f"projects/{project.pk}/models/killed.npz", ContentFile(b"marzipanz"))
    assert places_with(*RARE) == {
        "cellprediction", "dataset", "files", "idempotencykey", "llmcall", "row", "setasiderow",
        "theme",
    }  # fmt: skip
    before = rest.export(run)

    search = {"column": "Customer", "values": [ADDRESS]}
    preview = rest.post(f"{rest.project}erasures/preview/", **search)
    assert rest.export(run) == before
    touched = erase(rest, **search)

    assert places_with(*RARE) == set()
    assert not Trail.objects.exists()
    counts = {"rows": 25, "copies": 1, "shared_texts": 2, "set_aside_rows": 1}
    assert touched == touched | counts
    later = ("models", "uploads", "prompts", "replays", "unsearched")
    assert preview == touched | {name: preview[name] for name in later}
    ids = [each["id"] for each in (first, retrained, derived)]
    assert [x["id"] for x in preview["models"]] == ids
    assert [(x["id"], x["outcome"]) for x in touched["models"]] == [(x, "refitted") for x in ids]
    assert [each["id"] for each in touched["uploads"]] == [waiting["id"]]
    assert rest.get(f"datasets/{unrelated['id']}/")["status"] == "needs_input"

    # Everybody else's rows, answers and reviews are as they were, the other "Thanks" included.
    def others(rows):
        kept = ("text", "predicted_label", "confidence", "reviewed_label", "tags_predicted_label")
        return [[row[name] for name in kept] for row in rows if "@" not in row["customer"]]

    after = rest.export(run)
    assert (others(after), len(after)) == (others(before), 8)
    assert after[-1]["text"] == "Thanks"
    assert after[-1]["reviewed_label"]
    assert [row["text"] for row in rest.export(by_items)] == ["Where is my parcel?"]
    run, train = rest.get(f"runs/{run['id']}/"), rest.get(f"datasets/{train['id']}/")
    assert run["total"] == run["done"] == run["metrics"]["labelled_rows"] == 8
    assert (train["rows"], sum(train["labels"].values()), train["set_aside"]) == (31, 31, 1)
    replayed = hand_out()["rows"]
    assert [row["id"] for row in replayed] == [row["id"] for row in handed["rows"]]
    assert {bool(row["text"]) for row in replayed} == {True, False}

    # And all goes on working.
    files = [Model.objects.get(pk=pk).file.name for pk in ids]
    assert files[0] != files[1] == files[2]
    assert rest.get(f"models/{derived['id']}/")["target_accuracy"] == pytest.approx(0.8)
    assert rest.post(f"{rest.project}classify/", texts=["Where is my refund?"])
    assert rest.run(derived, inbox)["metrics"]["rows"] == 8
    assert rest.done(f"datasets/{train['id']}/reread/", "datasets")["rows"] == 31
    assert rest.post(f"labellings/{labelling['id']}/next/", rows=5)["rows"]
    work_off()
    browser = signed_in_as(owner)
    pages = {"dataset": train, "reread": train, "run": run, "audit": run, "model": derived}
    for route, subject in (pages | {"labelling": labelling}).items():
        assert browser.get(url(route, subject["id"])).status_code == 200
    assert places_with(*RARE) == set()
