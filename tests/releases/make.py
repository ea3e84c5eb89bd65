"""Keep what this release stores, for later releases to open. Run it once for each release:

    python -m tests.releases.make

It writes a backup, which holds a database dump and the model files, and what REST said of them.
The rows are a few of the model-written demo sample.
"""

import json
import tempfile
from importlib.metadata import version
from pathlib import Path

from shortlist.classifiers import DEFAULT_ENCODER
from tests.stand_in import STAND_IN_LLM, StandIn, knows
from tests.system.stack import Up, id_of, sample

RELEASES = Path(__file__).parent
LABELS = {"Invoice", "Return", "Refund status"}


def rows(name, count):
    return [row for row in sample(name, None) if row["label"] in LABELS][:count]


def answer_five(api, labelling):
    """Its state once it has learnt from them."""
    truths = rows("train.csv", 60)
    asked = api.post(f"{api.finish(labelling)}next/", rows=5)["rows"]
    answers = [{"id": row["id"], "label": truths[row["position"]]["label"]} for row in asked]
    api.post(f"{labelling}answers/", answers=answers)
    return api.wait(labelling)


def begin_labelling(api):
    project = api.project("Raw")
    raw = api.finish(api.upload(project, [{"text": row["text"]} for row in rows("train.csv", 60)]))
    made = api.post(f"{project}labellings/", dataset=id_of(raw), labels=sorted(LABELS), llm="")
    answer_five(api, labelling := f"labellings/{made['id']}/")
    return labelling


def as_mails(name, count):
    """With a field above the label, and one of tags."""
    filler = "I have been a customer for years.", "Sorry to write again.", "It is a busy week."
    return [
        {
            "text": f"Order {7000 + at}\n\n{filler[at % 3]} {row['text']}\n\nKind regards,\nAda",
            "label": row["label"],
            "team": "Accounts" if row["label"] == "Invoice" else "Returns",
            "tags": [word for word in ("my", "the") if f" {word} " in row["text"]],
        }
        for at, row in enumerate(rows(name, count))
    ]


def run_with_fields(api):
    project, datasets = api.project("Mails"), []
    for mails in (as_mails("train.csv", 60), as_mails("test.csv", 12)):
        made = api.http.post(
            f"{project}datasets/",
            data={"text_columns": "text", "label_column": ["label", "team", "tags"]},
            files={"file": ("mails.json", json.dumps(mails).encode())},
        )
        datasets.append(api.finish(f"datasets/{made.json()['id']}/"))
    model = api.finish(api.train(project, datasets[0], llm="", encoder=DEFAULT_ENCODER))
    return api.finish(api.run(project, model, datasets[1]))


def live_and_erased(api):
    """A model that weighs an LLM's probabilities and has learnt its labels, with live rows."""
    project, few, more = (
        api.project("Live"),
        sample("train.csv", 100),
        sample("train.csv", 190)[100:],
    )
    plain = {"encoder": "none", "target_coverage": 0.95}
    first = api.finish(
        api.train(project, api.finish(api.upload(project, few)), llm=STAND_IN_LLM, **plain)
    )
    unlabelled = api.finish(api.upload(project, [{"text": row["text"]} for row in more]))
    api.finish(api.run(project, first, unlabelled))
    model = api.finish(f"models/{api.post(f'{first}retrain/')['id']}/")
    report = api.get(model)["report"]
    assert report["llm_labels_learnt"]
    assert report["llm"]["used"]
    assert report["trial"]["gives_probabilities"]
    api.post(f"{model}promote/")
    # Or they would have expired by the time that a later release opens them.
    api.http.patch(f"{project}live/", json={"live_days": 3650}).raise_for_status()
    new = sample("test.csv", 12)
    items = [{"id": f"T-{at}", "text": row["text"]} for at, row in enumerate(new)]
    api.post(f"{project}classify/", items=items, store=True)
    api.post(f"{project}feedback/", items=[{"id": "T-1", "label": new[1]["label"]}])
    erasure = api.finish(f"erasures/{api.post(f'{project}erasures/', item_ids=['T-0'])['id']}/")
    api.post("tokens/", name="Helpdesk", project=id_of(project), scope="classify")
    live = api.get(f"{project}live/")
    run = api.finish(api.run(project, model, api.finish(api.upload(project, new[1:]))))
    return run, (model, erasure, f"runs/{live['queues'][0]['run']}/predictions/")


def fill(api):
    project = api.project("Tickets")
    train = api.finish(api.upload(project, rows("train.csv", 60)))
    test = api.finish(api.upload(project, rows("test.csv", 12)))
    label = api.get(f"{project}labels/")["results"][0]
    api.http.patch(f"labels/{label['id']}/", json={"description": "Kept"}).raise_for_status()
    runs = []
    for preset, llm in (("auto", ""), ("cicle", STAND_IN_LLM), ("meta-sel", STAND_IN_LLM)):
        model = api.finish(api.train(project, train, preset=preset, llm=llm))
        runs.append(api.finish(api.run(project, model, test)))
    api.post(f"{model}promote/")
    prediction = api.get(f"{runs[0]}predictions/")["results"][0]
    api.post(f"predictions/{prediction['id']}/reviews/", label="Invoice")
    grid = {"train": id_of(train), "test": id_of(test), "methods": ["icl"], "llms": [STAND_IN_LLM]}
    experiment = api.finish(f"experiments/{api.post(f'{project}experiments/', **grid)['id']}/")
    api.post(f"{runs[0]}audit/", rows=3)
    check = api.post(f"{runs[0]}next/")["prediction"]
    api.post(f"predictions/{check['id']}/reviews/", label="Return")
    labelling = begin_labelling(api)
    runs.append(run_with_fields(api))
    taught, kept = live_and_erased(api)
    runs.append(taught)
    objects = (project, f"{project}labels/", train, f"{project}models/", experiment, *runs)
    objects += (f"{runs[0]}audit/", labelling, *kept)
    return {
        "labelling": labelling,
        "objects": {path: api.get(path) for path in objects},
        "exports": {run: api.export(run) for run in runs},
    }


if __name__ == "__main__":
    release = RELEASES / version("shortlist")
    release.mkdir()
    truth = {row["text"]: row["label"] for row in sample("train.csv", None)}
    with (
        tempfile.TemporaryDirectory() as folder,
        StandIn(knows(truth)) as llm,
        Up(Path(folder), OLLAMA_HOST=llm.url, SHORTLIST_ENCODER="") as up,
    ):
        llm.chances = lambda chat: {
            name: 0.9 if name == llm.answer(chat) else 0.01 for name in chat.candidates
        }
        (release / "answers.json").write_text(json.dumps(fill(up.api())) + "\n")
        up.run("backup", release / "backup.zip").check_returncode()
