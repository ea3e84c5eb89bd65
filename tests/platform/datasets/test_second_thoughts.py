"""Choosing other columns after an import, and matching a file's labels with a model's."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from shortlist.platform.erasing import deletion
from shortlist.platform.errors import ConflictError
from shortlist.platform.projects import labels
from shortlist.platform.runs import runs
from shortlist.platform.training import training
from tests.fixtures import finish, work_off
from tests.platform.datasets.forms import CLEAN, HEADER, ROWS, as_csv
from tests.platform.datasets.test_datasets import stored, upload
from tests.web.visits import refusals, signed_in_as, url


def done(api, response):
    assert response.status_code == 202, response.data
    work_off()
    kind = "runs" if "metrics" in response.data else "datasets"
    return api.get(f"/api/v1/{kind}/{response.data['id']}/").data


def test_other_columns_are_chosen_without_a_second_upload(owner, project, api):
    rows = [(text, "x" * (201 if n == 1 else 1), "", x) for n, (text, x) in enumerate(ROWS)]
    content = as_csv([("text", "label", "Tags", "Tags"), *rows]) + "1,2,3,4,5\n"
    first = finish(upload(owner, project, content))
    assert (first.row_count, first.set_aside_count) == (5, 2)

    again = done(api, api.post(f"/api/v1/datasets/{first.pk}/reread/", {"label_column": "tags"}))
    assert (again["name"], again["reread_from"]) == ("rows.csv (reread)", first.pk)
    assert (again["columns"], again["set_aside"]) == (first.columns, 1)
    second = project.datasets.get(pk=again["id"])
    assert [label for _, label in sorted(stored(second))] == [x for _, x in sorted(ROWS)]
    assert first.label_counts == {"x": 5}

    client = signed_in_as(owner)
    assert client.get(url("reread", second)).context["columns_form"]["label_column"].value() == "2"
    client.post(url("reread", second), {"text_columns": 0, "label_column": "none"})
    work_off()
    third = project.datasets.first()
    assert "Import 6 rows" in client.get(url("dataset", third)).text
    assert api.post(f"/api/v1/datasets/{third.pk}/reread/").status_code == 409
    with pytest.raises(ConflictError, match=r"is used by rows.csv \(reread\) \(reread\)"):
        deletion.delete_dataset(owner, second)
    assert done(api, api.post(f"/api/v1/datasets/{third.pk}/mend/"))["rows"] == 6
    deletion.delete_dataset(owner, second)


def test_a_field_with_a_model_of_one_label_takes_lists_only_as_combinations(owner, project, model):
    content = as_csv([HEADER, *ROWS, ("one", "card|refund"), ("two", "card|refund")])
    dataset = finish(upload(owner, project, content), "needs_input")
    client = signed_in_as(owner)

    def answer(separator):
        form = {"text_columns": 0, "label_column": 1, "label_separator": separator, "import": ""}
        assert not refusals(client.post(url("choose-columns", dataset), form))
        work_off()
        dataset.refresh_from_db()

    answer("|")
    assert "Model 1 gives a text one label" in dataset.error
    assert dataset.label_counts == {"card": 4, "refund": 4, "billing": 2}
    assert not project.labels.filter(name="card").exists()
    answer("none")
    assert (dataset.status, dataset.label_counts["card|refund"]) == ("succeeded", 2)


@pytest.mark.parametrize(("sign", "choice"), [("|", "|"), (";", ";"), ("\n", "newline")])
def test_the_separator_is_offered_when_too_few_cells_are_lists_to_ask(owner, project, sign, choice):
    content = as_csv([HEADER, *ROWS, ("both", f"card{sign}refund")])
    first, client = finish(upload(owner, project, content)), signed_in_as(owner)
    assert "label separator under Change columns" in client.get(url("dataset", first)).text
    assert f'<option value="{choice}">' in client.get(url("reread", first)).text

    form = {"text_columns": 0, "label_column": 1}
    client.post(url("reread", first), form)
    work_off()
    second = project.datasets.first()
    assert f'<option value="{choice}">' in client.get(url("dataset", second)).text
    client.post(url("choose-columns", second), form | {"label_separator": choice, "import": ""})
    work_off()
    second.refresh_from_db()
    assert (second.status, second.label_counts["card"]) == ("succeeded", 3)


def test_a_dataset_stays_while_its_copy_waits_to_be_imported(owner, project, api):
    first, client = finish(upload(owner, project, CLEAN)), signed_in_as(owner)
    client.post(url("reread", first), {"text_columns": 0, "label_column": 1})
    work_off()
    copy = project.datasets.get(reread_from=first)
    refusal = api.delete(f"/api/v1/datasets/{first.pk}/")
    assert (refusal.status_code, copy.name in str(refusal.data)) == (409, True)

    client.post(url("choose-columns", copy), {"text_columns": 0, "label_column": 1, "import": ""})
    work_off()
    assert api.delete(f"/api/v1/datasets/{first.pk}/").status_code == 204
    assert project.datasets.get().row_count == first.row_count


def test_the_same_file_gets_a_notice(owner, project, api):
    def send(name, content):
        file = SimpleUploadedFile(name, content.encode())
        return done(api, api.post(f"/api/v1/projects/{project.pk}/datasets/", {"file": file}))

    first, other, second = send("a.csv", CLEAN), send("a.csv", f"{CLEAN}\n"), send("b.csv", CLEAN)
    assert "same_file_as" not in first["preview"] | other["preview"]
    assert second["preview"]["same_file_as"] == first["id"]
    assert "already uploaded" in second["report"]["warnings"][0]


def test_numbers_are_joined_and_other_labels_are_matched(owner, project, api):
    def file(*names):
        texts = ["where is my card", "refund the money", "change the address"]
        rows = [(f"{text} {n}", x) for n in range(12) for text, x in zip(texts, names, strict=True)]
        return finish(upload(owner, project, as_csv([HEADER, *rows])))

    model = finish(training.create_model(owner, project, [file("0", "1", "2")], preset="cicle"))
    run = finish(runs.create_run(owner, project, model, file("0.0", "1.0", "2.0")))
    assert (run.metrics["accuracy"], labels.find_label(project.field, "1.0").name) == (1, "1")
    assert api.get(f"/api/v1/runs/{run.pk}/").data["unknown_labels"] == []

    body = {"model": model.pk, "dataset": file("card", "refund", "2").pk}
    started = api.post(f"/api/v1/projects/{project.pk}/runs/", body)
    unknown = [(x["name"], x["rows"], x["likely"]) for x in started.data["unknown_labels"]]
    assert unknown == [("card", 12, None), ("refund", 12, None)]
    run = done(api, started)
    assert run["unknown_labels"] == started.data["unknown_labels"]

    def match(**matches):
        return api.post(f"/api/v1/runs/{run['id']}/match/", {"labels": matches}, format="json")

    assert match(card="0", refund="7").status_code == 400
    assert labels.labels_in_use(project).count() == 5
    half = done(api, match(card="0"))
    assert half["metrics"]["accuracy"] == 2 / 3
    assert match(card="1").status_code == 409

    client = signed_in_as(owner)
    assert "lacks 2 of this file" in client.get(url("run", run["id"])).text
    card, refund = client.get(url("match-labels", run["id"])).context["form"]
    assert (card.value(), refund.value()) == (0, "")
    assert refusals(client.post(url("match-labels", run["id"]))) == ["Match at least one label."]
    client.post(url("match-labels", run["id"]), {card.name: 0, refund.name: 1})
    work_off()
    assert project.runs.first().metrics["accuracy"] == 1
    assert "lacks" not in client.get(url("run", project.runs.first())).text
