"""What becomes of models that knew the texts."""

import io
import time
import zipfile
from pathlib import Path

import pytest

from shortlist.classifiers import text_key
from shortlist.classifiers.model import model_file
from shortlist.platform.models import Annotation, Model, Row
from shortlist.platform.training import loaded, model_files
from tests.fixtures import work_off
from tests.platform.erasing.searching import erase, places_with
from tests.platform.fields.tickets import tickets
from tests.web.visits import signed_in_as, url

HER = {"column": "who", "values": ["her"]}
SECRETS = [f"My {word} wombatique never came" for word in ("blue", "tall", "second", "wooden")]


def labelled(count=40):
    rows = tickets("train", count)
    return [{"text": x["text"], "label": x["topic"], "who": f"c{n}"} for n, x in enumerate(rows)]


def review_all(rest, run, label="Late delivery"):
    for prediction in rest.listed(f"runs/{run['id']}/predictions/"):
        rest.post(f"predictions/{prediction['id']}/reviews/", label=label)


def taught(rest, label="Late delivery", **options):
    """A model that has learnt the secrets from reviews, with their run and dataset."""
    first = rest.train(rest.upload(labelled()), preset="cicle", **options)
    inbox = rest.upload(
        [{"text": text, "email": "a@b.example"} for text in SECRETS], label_column=""
    )
    review_all(rest, run := rest.run(first, inbox), label)
    return rest.done(f"models/{first['id']}/retrain/", "models"), run, inbox


def test_texts_of_a_deleted_dataset_leave_models_and_prompts(rest, owner, project, stand_in):
    model, run, inbox = taught(rest, target_coverage=0.999)
    similar = rest.run(model, rest.upload([{"text": "It never came"}, {"text": "My blue one"}]))
    rest.call("delete", f"runs/{run['id']}/")
    [first, _] = rest.listed(f"runs/{similar['id']}/predictions/")
    assert "wombatique" in str(rest.get(f"predictions/{first['id']}/")["similar_examples"])
    assert places_with("wombatique") == {"files", "llmcall", "row", "dataset"}
    page = signed_in_as(owner).get(url("delete-dataset", inbox["id"])).text
    assert "You also lose 4 answers" in page
    assert "Model 2 learnt some of its texts, and is trained again without them." in page

    rest.call("delete", f"datasets/{inbox['id']}/", 204)
    work_off()

    assert places_with("wombatique") == set()
    assert "wombatique" not in str(rest.get(f"predictions/{first['id']}/"))
    assert len(rest.export(similar)) == 2
    refusal = rest.post(f"{rest.project}erasures/", status=400, column="email", values=["x"])
    assert "No dataset has the column “email”" in refusal["error"]


def test_a_deletion_cannot_take_a_label_from_the_promoted_model(rest, owner, project):
    rest.post(f"{rest.project}labels/", name="Wombats")
    model, run, inbox = taught(rest, label="Wombats")
    rest.post(f"models/{model['id']}/promote/")
    rest.call("delete", f"runs/{run['id']}/")

    assert (
        "no longer give “Wombats”" in rest.call("delete", f"datasets/{inbox['id']}/", 409)["error"]
    )

    preview = rest.post(f"{rest.project}erasures/preview/", dataset=inbox["id"])
    assert (preview["models"][0]["lost_labels"], preview["programs"]) == (["Wombats"], "")
    assert "will no longer give" in signed_in_as(owner).get(url("erase-dataset", inbox["id"])).text
    assert erase(rest, dataset=inbox["id"])["models"][0]["lost_labels"] == ["Wombats"]
    assert "Wombats" not in model_files.fitted_of(Model.objects.get(pk=model["id"])).labels


def test_a_project_can_be_deleted_right_after_its_dataset(rest):
    _, run, inbox = taught(rest)
    for path in (f"runs/{run['id']}/", f"datasets/{inbox['id']}/", rest.project):
        rest.call("delete", path, 204)
    work_off()
    assert places_with("wombatique") == set()


def test_texts_that_an_earlier_release_left_in_a_model_are_named_and_spared(rest):
    model, run, inbox = taught(rest)
    rest.call("delete", f"runs/{run['id']}/")
    Annotation.objects.filter(row__dataset=inbox["id"]).delete()
    Row.objects.filter(dataset=inbox["id"]).delete()

    touched = erase(rest, column="who", values=["nobody"])

    assert (touched["models"], touched["lost_texts"]) == ([], 0)
    assert "It learnt 4 texts" in touched["unsearched"][-1]["reason"]
    assert (
        rest.post(f"{rest.project}erasures/preview/", column="who", values=["c1"])["lost_texts"]
        == 4
    )
    assert [x["id"] for x in erase(rest, column="text", values=SECRETS)["models"]] == [model["id"]]


def test_deleting_a_dataset_with_what_was_learnt_teaches_nothing_new(rest):
    model, run, inbox = taught(rest)
    late = rest.run(model, rest.upload([{"text": "A later zanzibarq"}, {"text": SECRETS[0]}]))
    review_all(rest, late)
    rest.call("patch", f"labels/{rest.label('Invoice')}/", name="Bills")
    before = model_files.fitted_of(Model.objects.get(pk=model["id"]))

    erasure = rest.call("delete", f"datasets/{inbox['id']}/?erase=true", 202)
    work_off()

    assert rest.get(f"erasures/{erasure['id']}/")["status"] == "succeeded"
    rest.get(f"datasets/{inbox['id']}/", status=404)
    rest.get(f"runs/{run['id']}/", status=404)
    after = model_files.fitted_of(Model.objects.get(pk=model["id"]))
    # Another dataset holds the first, so that one stays, with its review.
    assert set(after.keys) == set(before.keys) - set(map(text_key, SECRETS[1:]))
    assert after.labels == before.labels
    assert places_with(*SECRETS[1:]) == set()


def test_a_model_without_enough_rows_is_withdrawn(rest):
    rows = labelled()
    earlier = rest.train(rest.upload(rows), preset="cicle")
    few = [row | {"text": text, "label": "Rare"} for text, row in zip(SECRETS, rows, strict=False)]
    small = rest.upload(
        [x | {"who": "her"} for x in few] + [x | {"label": "Usual"} for x in rows[:9]]
    )
    served = rest.train(small, preset="cicle")
    run = rest.run(served, small)
    for model in (earlier, served):
        rest.post(f"models/{model['id']}/promote/")

    preview = rest.post(f"{rest.project}erasures/preview/", **HER)
    touched = erase(rest, **HER)

    assert preview["models"][0]["outcome"] == "withdraw"
    assert preview["programs"] == (
        "Programs that call Model 2 by its id will get errors. Those that call the project will be "
        "answered by Model 1."
    )

    assert [(x["id"], x["outcome"]) for x in touched["models"]] == [(served["id"], "withdrawn")]
    assert "Every row has the label “Usual”" in rest.get(f"models/{served['id']}/")["error"]
    assert rest.get(rest.project)["promoted_model"] == earlier["id"]
    [first, *_] = rest.listed(f"runs/{run['id']}/predictions/")
    assert rest.get(f"predictions/{first['id']}/")["similar_examples"] == []
    assert places_with("wombatique") == set()

    touched = erase(rest, dataset=earlier["dataset"])
    assert touched["models"][0]["outcome"] == "withdrawn"
    assert "So will those that call the project" in touched["programs"]
    assert rest.get(f"models/{earlier['id']}/")["dataset"] is None
    rest.post(f"{rest.project}classify/", status=409, texts=["Hello"])


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0", "0.3.0"])
def test_the_texts_in_released_model_files_can_be_told(release):
    with zipfile.ZipFile(Path(__file__).parents[2] / "releases" / release / "backup.zip") as backup:
        files = [io.BytesIO(backup.read(x)) for x in backup.namelist() if x.endswith(".npz")]
    models = [file for file in files if "links.values.npy" not in zipfile.ZipFile(file).namelist()]
    assert models
    for file in models:
        file.seek(0)
        keys, pool, tuning = model_file.read_pieces(file, ["keys", "pool", "tuning"])
        assert len(keys) >= len(pool.texts) > 0
        assert tuning.texts


def test_an_idle_process_lets_go_of_a_model_whose_file_is_gone(monkeypatch):
    monkeypatch.setattr(loaded, "WATCH_SECONDS", 0.01)
    stored, loads = {"old", "new"}, []
    kept = loaded.Loaded(lambda name: (loads.append(name), 1), 9, lambda name: name not in stored)
    kept.get("old"), kept.get("new")
    stored.remove("old")
    deadline = time.monotonic() + 10
    while "old" in kept._kept and time.monotonic() < deadline:
        time.sleep(0.01)
    assert list(kept._kept) == ["new"]
    stored.clear()
