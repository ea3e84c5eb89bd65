"""Experiments through REST and the real job code, with a stand-in LLM for volume and faults."""

import csv
import io
from itertools import groupby

import pytest
from django.core.files.storage import default_storage

from shortlist.classifiers.presets.variants import METHOD_NAMES
from shortlist.jobs import control
from shortlist.jobs.worker import work_once
from shortlist.platform.experiments import choosing
from shortlist.platform.experiments.grids import READY_MADE
from shortlist.platform.experiments.results import results_of
from shortlist.platform.models import Cell, CellPrediction, Experiment, Model, Row
from shortlist.platform.projects import labels
from shortlist.platform.review import merging
from shortlist.platform.training import model_files
from tests.fixtures import finish, import_rows, sample, skip_waits, work_off
from tests.platform.experiments.running import small_experiment
from tests.services import TINY_LLM
from tests.stand_in import STAND_IN_LLM, first_example, knows


def post(api, project, path="", **body):
    return api.post(f"/api/v1/projects/{project.pk}/experiments/{path}", body, format="json")


def run(api, project, **body):
    response = post(api, project, **body)
    assert response.status_code == 202, response.data
    work_off()
    experiment = api.get(f"/api/v1/experiments/{response.data['id']}/").json()
    assert experiment["status"] == "succeeded", experiment["error"]
    return experiment, {result["name"]: result for result in experiment["results"]}


def answers(experiment):
    rows = CellPrediction.objects.filter(cell__experiment=experiment).order_by("cell", "position")
    return list(rows.values_list("label", "call__prompt"))


def test_all_methods_run_in_one_experiment_within_the_estimate(
    api, project, dataset, unseen, stand_in, encoder, monkeypatch
):
    stand_in.answer = knows({row["text"]: row["label"] for row in sample("train") + sample("test")})
    files, store = [], model_files.store_fitted
    monkeypatch.setattr(
        model_files, "store_fitted", lambda *a: files.append(store(*a)) or files[-1]
    )
    body = {"train": dataset.pk, "test": unseen.pk, "methods": METHOD_NAMES}
    body |= {"test_size": 4, "learning_rows": 3, "train_sizes": [40]}
    estimate = post(api, project, "estimate/", **body).json()
    assert (estimate["cells"], stand_in.calls) == (18, 1)
    assert estimate["llm_seconds"] > 0

    experiment, results = run(api, project, **body)
    assert list(results) == list(METHOD_NAMES)
    assert experiment["done"] == experiment["total"] == 18 * 4
    assert 50 < experiment["llm_calls"] == stand_in.calls - 1 <= estimate["llm_calls"]
    assert {result["llm"] for result in results.values()} == {STAND_IN_LLM}
    assert (results["meta-sel"]["accuracy"], results["meta-sel"]["examples"]) == (1, 5)
    assert (results["base"]["llm_calls"], results["base"]["prompt_tokens"]) == (0, 0)
    assert (results["rdes"]["learning_calls"], results["few-shot-cot"]["learning_calls"]) == (3, 5)
    every_label = results["per-class-dense"]["examples"]
    assert 20 <= every_label <= 24
    assert results["cicle"]["examples_reduction"] == 1 - results["cicle"]["examples"] / every_label
    assert files
    assert not any(map(default_storage.exists, files))


@pytest.mark.real_llm
def test_every_method_gets_valid_answers_from_a_real_ollama(
    owner, project, api, ollama_url, settings
):
    settings.OLLAMA_HOSTS, settings.ENCODER = [ollama_url], ""
    words = {"late": ["parcel", "courier"], "money": ["refund", "invoice"]}
    rows = [
        {"text": f"{word} {extra}", "label": label}
        for label in words
        for word in words[label]
        for extra in ("now", "help", "gone", "why")
    ]
    train = import_rows(owner, project, rows)
    test = import_rows(owner, project, [{"text": "lost courier", "label": "late"}], "test.csv")
    body = {"methods": METHOD_NAMES, "llms": [TINY_LLM], "learning_rows": 1}
    _, results = run(api, project, train=train.pk, test=test.pk, **body)
    for name, result in results.items():
        assert result["invalid"] == 0, name
        assert result["prompt_tokens"] > 0 or name in ("base", "auto"), name
    assert results["auto"]["learning_calls"] > 0 or results["auto"]["llm_calls"] == 0


def test_selection_alone_calls_no_llm(api, project, dataset, stand_in):
    _, results = run(api, project, train=dataset.pk, grid="selection", learning_rows=20)
    assert stand_in.calls == 0
    assert list(results) == READY_MADE["selection"]["methods"]
    assert results["meta-sel"]["label_share"] > 2 * results["random"]["label_share"]
    assert results["meta-sel"]["accuracy"] is None
    assert results["meta-sel"]["selection_seconds"] > 0
    assert results["cicle"]["accuracy"] == results["base"]["accuracy"] > 0.3  # Of twelve labels.


def test_the_papers_grids_fit_themselves_to_small_data(api, project, dataset, stand_in, encoder):
    common = {"train": dataset.pk, "llms": [], "test_size": 20}
    experiment, _ = run(api, project, grid="cicle-paper", **common)
    assert {result["train_size"] for result in experiment["results"]} == {100, 200, 300, 320}
    assert "only 320 training rows" in experiment["notes"][1]

    _, results = run(api, project, grid="meta-sel-paper", methods=["meta-sel", "base"], **common)
    assert [result["examples"] for result in results.values()] == [5, 3, 10, 20, 5, 5, 5, 0]
    assert results["meta-sel"]["seeds"] == [42, 43, 44]
    assert results["meta-sel (no meta-training)"]["weights"] is None
    # The challenge subset is harder than a stratified sample.
    assert results["base"]["accuracy"] < experiment["results"][-6]["accuracy"]


def test_no_text_is_both_trained_and_tested_on(owner, project):
    rows = sample("train")[:100]
    copies = [row | {"text": row["text"].upper()} for row in rows]
    dataset = import_rows(owner, project, rows + copies)
    part = import_rows(owner, project, rows[:30], "part.csv")
    for test, sizes in [(None, (160, 40)), (part, (140, 30))]:
        split = small_experiment(owner, project, dataset, test, test_size=None).split
        train_keys, test_keys = (
            set(Row.objects.filter(pk__in=ids).values_list("text_key"))
            for ids in (split.train_ids, split.test_ids)
        )
        assert (len(split.train_ids), len(split.test_ids)) == sizes
        assert not train_keys & test_keys
    nothing_left = small_experiment(owner, project, part, dataset, status="failed")
    assert "not in the test dataset" in nothing_left.error


def test_merged_labels_and_descriptions_reach_the_prompt(owner, project, dataset, stand_in):
    gone, kept = project.labels.all()[:2]
    merging.merge_label(owner, gone, kept)
    labels.change_label(owner, kept, description="Both kinds")
    small_experiment(owner, project, dataset, methods=["icl"], llms=[STAND_IN_LLM], test_size=1)
    (chat,) = stand_in.answered
    assert gone.name not in chat.candidates
    assert f'"{kept.name}" means "Both kinds"' in chat.request["messages"][0]["content"]


def test_llms_take_turns_and_reused_answers_keep_their_time(owner, project, dataset, stand_in):
    stand_in.models["other:1b"] = "b" * 64
    stand_in.latency = 0.01
    grid = {"llms": [STAND_IN_LLM, "other:1b"], "seeds": [1, 2], "test_size": 4}
    grid["methods"] = ["random", "influence"]
    first = small_experiment(owner, project, dataset, **grid)
    assert [model for model, _ in groupby(c.model for c in stand_in.answered)] == grid["llms"]
    # Influence asks the same questions under either seed.
    assert first.llm_calls == stand_in.calls == 2 * (8 + 4)

    second = small_experiment(owner, project, dataset, **grid)
    assert (second.llm_calls, stand_in.calls) == (0, 24)
    seconds = [result.llm_seconds for result in results_of(first)]
    assert [result.llm_seconds for result in results_of(second)] == pytest.approx(seconds)
    assert min(seconds) >= 0.01


def test_an_invalid_answer_counts_as_wrong(owner, project, dataset, stand_in):
    stand_in.fault = "invalid-label"
    cicle, meta_sel = results_of(small_experiment(owner, project, dataset, llms=[STAND_IN_LLM]))
    assert (meta_sel.accuracy, meta_sel.macro_f1, meta_sel.invalid) == (0, 0, 1)
    assert 0 < cicle.invalid == cicle.llm_calls <= 1 - cicle.accuracy


@pytest.mark.parametrize("online", [False, True])
def test_outage_cancel_and_short_turns_change_no_answer_and_repeat_no_call(
    owner, project, dataset, stand_in, monkeypatch, online
):
    stand_in.answer = first_example
    grid = {"methods": ["meta-sel", "rdes"], "llms": [STAND_IN_LLM], "test_size": 6}
    grid |= {"learning_rows": 4, "online": online}
    undisturbed = small_experiment(owner, project, dataset, **grid)
    expected, calls = answers(undisturbed), stand_in.calls
    undisturbed.delete()
    project.llm_calls.all().delete()
    stand_in.answered.clear()

    monkeypatch.setattr(choosing, "TURN_SECONDS", 0)
    stand_in.fault = "500"
    experiment = small_experiment(owner, project, dataset, status="waiting", **grid)
    assert "500" in experiment.error
    stand_in.fault = None
    skip_waits()
    while len(stand_in.answered) < 3:
        assert work_once("cpu") or work_once("llm")
    control.cancel(owner, experiment)
    work_off()
    assert len(stand_in.answered) < calls

    finish(control.resume(owner, experiment))
    assert answers(experiment) == expected
    assert len(stand_in.answered) == experiment.llm_calls == calls


def test_results_download_and_a_cell_shows_its_predictions_and_trains_a_model(
    api, owner, project, dataset, stand_in
):
    stand_in.models["=cmd|x:1b"] = "b" * 64
    grid = {"methods": ["cicle", "random"], "calibrations": ["per-class"], "seeds": [7]}
    experiment = small_experiment(owner, project, dataset, llms=["=cmd|x:1b"], **grid)
    path = f"/api/v1/experiments/{experiment.pk}"
    rows = list(csv.DictReader(io.StringIO(api.get(f"{path}/results.csv").text)))
    assert [(row["name"], row["llm"]) for row in rows] == [
        ("cicle (per class)", "'=cmd|x:1b"),
        ("random", "'=cmd|x:1b"),
    ]
    assert "| random | =cmd\\|x:1b | 320 |" in api.get(f"{path}/results.md").text

    cicle, random = experiment.cells.all()
    predictions = api.get(f"/api/v1/cells/{random.pk}/predictions/").json()["results"]
    right = sum(each["predicted_label"] == each["true_label"] for each in predictions)
    assert right / len(predictions) == float(rows[1]["accuracy"])
    assert all(each["predicted_label"] in each["reply"] for each in predictions)

    assert api.post(f"/api/v1/cells/{random.pk}/train/").status_code == 400
    model = Model.objects.get(pk=api.post(f"/api/v1/cells/{cicle.pk}/train/").data["id"])
    settings = (model.preset, model.per_class, model.seed, model.llm_name, model.datasets.get())
    assert settings == ("cicle", True, 7, "=cmd|x:1b", dataset)


def test_an_experiment_holds_its_dataset_and_goes_with_its_project(api, owner, project, dataset):
    experiment = small_experiment(owner, project, dataset)
    assert "Experiment 1" in api.delete(f"/api/v1/datasets/{dataset.pk}/").data["error"]
    assert api.delete(f"/api/v1/experiments/{experiment.pk}/").status_code == 204
    assert not CellPrediction.objects.exists()
    small_experiment(owner, project, dataset)
    assert api.delete(f"/api/v1/projects/{project.pk}/").status_code == 204
    assert not Cell.objects.exists()


def test_a_bad_grid_is_refused_with_the_field_at_fault(api, project, dataset):
    for body, words in [
        ({"methods": []}, "methods"),
        ({"methods": ["magic"]}, "methods"),
        ({"methods": ["per-class-dense"]}, "encoder"),
        ({"llms": ["qwen3:8b"]}, "No LLM server"),
        ({"seeds": [1, 1]}, "seeds"),
        ({"train_sizes": [1]}, "train_sizes"),
        ({"meta_sel_k": [10**12]}, "meta_sel_k"),
        ({"test_subset": "challenge"}, "test_size"),
        ({"seeds": list(range(50)), "train_sizes": list(range(10, 60))}, "2,500 cells"),
    ]:
        response = post(api, project, **{"train": dataset.pk, "methods": ["base"]} | body)
        assert response.status_code == 400, body
        assert words in response.text
    assert not Experiment.objects.exists()


def test_an_estimate_says_when_the_llm_is_missing_or_down(api, project, dataset, stand_in):
    body = {"train": dataset.pk, "methods": ["base", "a2c"], "test_size": 30, "seeds": [1, 2]}
    assert "does not have absent" in post(api, project, "estimate/", llms=["absent"], **body).text
    stand_in.stop()
    estimate = post(api, project, "estimate/", **body).json()
    assert (estimate["llm_calls"], estimate["llm_seconds"]) == (2 * (30 + 200), None)
    assert "cannot be reached" in estimate["problem"]


def test_thinking_has_its_own_replies_and_needs_an_llm_that_can(api, project, dataset, stand_in):
    body = {"train": dataset.pk, "methods": ["random"], "test_size": 3, "train_sizes": [40]}
    refused = post(api, project, **body, thinking=True)
    assert (refused.status_code, Experiment.objects.count()) == (400, 0)
    assert f"{STAND_IN_LLM} cannot think" in refused.text

    stand_in.details[STAND_IN_LLM] = {"capabilities": ["completion", "thinking"]}
    runs = [run(api, project, **body, thinking=thinking) for thinking in (False, True, True)]
    assert [experiment["llm_calls"] for experiment, _ in runs] == [3, 3, 0]
    assert [chat.request["think"] for chat in stand_in.answered] == [False] * 3 + [True] * 3
    assert post(api, project, "estimate/", **body, thinking=True).json()["llm_seconds"] > 0

    _, results = run(api, project, **body | {"methods": ["meta-sel"]}, thinking=True)
    trained = api.post(f"/api/v1/cells/{results['meta-sel']['cells'][0]}/train/")
    assert "Thinking is for comparison only" in trained.text
