"""What becomes of models that knew the texts."""

import io
import time
import zipfile
from pathlib import Path

import pytest

from shortlist.classifiers import model_file, text_key
from shortlist.platform.models import Model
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


def review_all(rest, run):
    for prediction in rest.listed(f"runs/{run['id']}/predictions/"):
        rest.post(f"predictions/{prediction['id']}/reviews/", label="Late delivery")


def taught(rest, **options):
    """A model that has learnt the secrets from reviews, with their run and dataset."""
    first = rest.train(rest.upload(labelled()), preset="cicle", **options)
    inbox = rest.upload(
        [{"text": text, "email": "a@b.example"} for text in SECRETS], label_column=""
    )
    review_all(rest, run := rest.run(first, inbox))
    return rest.done(f"models/{first['id']}/retrain/", "models"), run, inbox


def test_texts_of_a_deleted_dataset_leave_models_and_prompts(rest, owner, project, stand_in):
    model, run, inbox = taught(rest, target_coverage=0.999)
    similar = rest.run(model, rest.upload([{"text": "It never came"}, {"text": "My blue one"}]))
    rest.call("delete", f"runs/{run['id']}/")
    rest.call("delete", f"datasets/{inbox['id']}/", 204)
    assert places_with("wombatique") == {"files", "llmcall"}

    # Erasing a dataset is no search for a person, so it takes nothing else.
    other = erase(rest, dataset=rest.upload([{"text": "Hello"}, {"text": "Good day"}])["id"])
    assert (other["models"], other["prompts"], other["lost_texts"]) == ([], 0, 0)
    search = {"column": "email", "values": ["a@b.example"]}
    preview = rest.post(f"{rest.project}erasures/preview/", **search)
    form = {"place": "column:email", "values": "a@b.example"}
    assert "forget 4 texts" in signed_in_as(owner).post(url("preview-erasure", project), form).text

    touched = erase(rest, **search)

    assert preview["lost_texts"] == touched["lost_texts"] == len(SECRETS)
    assert (touched["rows"], [x["id"] for x in touched["models"]]) == (0, [model["id"]])
    assert places_with("wombatique") == set()
    assert len(rest.export(similar)) == 2
    refusal = rest.post(f"{rest.project}erasures/", status=400, column="email", values=["x"])
    assert "No dataset has the column “email”" in refusal["error"]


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

    touched = erase(rest, column="who", values=["her"])

    assert [(x["id"], x["outcome"]) for x in touched["models"]] == [(served["id"], "withdrawn")]
    assert "Every row has the label “Usual”" in rest.get(f"models/{served['id']}/")["error"]
    assert rest.get(rest.project)["promoted_model"] == earlier["id"]
    [first, *_] = rest.listed(f"runs/{run['id']}/predictions/")
    assert rest.get(f"predictions/{first['id']}/")["similar_examples"] == []
    assert places_with("wombatique") == set()

    assert erase(rest, dataset=earlier["dataset"])["models"][0]["outcome"] == "withdrawn"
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
