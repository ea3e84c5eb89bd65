"""Labelling a training file through `shortlist up` and the client, and testing the model."""

import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks import corpus
from benchmarks.corpus import header, row
from benchmarks.labelling_team import rows_of
from shortlist import Client
from tests.system.stack import Up


def label(client: Client, folder: Path) -> list[str]:
    (rows, _), (test, _) = (rows_of(folder / f"{part}.csv") for part in ("train", "test"))
    start = perf_counter()
    dataset = client.upload(client.create_project(folder.name), rows.texts)
    state = client.label(dataset, sorted(set(rows.labels)))
    while asked := client.questions(state, 50):
        state = client.answer(state, {x["id"]: rows.labels[x["position"]] for x in asked})
    state, seconds = client.finish(state), perf_counter() - start
    given = [each["final_label"] for each in client.results(state["run"])]
    predictions = client.classify(test.texts, model=state["model"])
    right = np.array([x["predicted_label"] for x in predictions]) == np.array(test.labels)
    accepted = np.array([not each["needs_review"] for each in predictions])
    shares = (
        state["accuracy"]["certified"],
        state["accuracy"]["estimate"],
        np.mean(np.array(given) == np.array(rows.labels)),
        right.mean(),
        accepted.mean(),
        right[accepted].mean() if accepted.any() else np.nan,
    )
    return [f"{state['answered']:,}", *(f"{share:.1%}" for share in shares), f"{seconds:.0f}"]


if __name__ == "__main__":
    parser = corpus.parser(__doc__)
    parser.add_argument("--datasets", nargs="+", default=["banking77", "hwu64"])
    arguments = parser.parse_args()
    columns = "Answers", "Certified", "Estimate", "Right", "Model", "Accepted", "Of those, right"
    header("Through the client", "Dataset", *columns, "Seconds")
    with (
        tempfile.TemporaryDirectory() as temporary,
        Up(Path(temporary), SHORTLIST_ENCODER="", SHORTLIST_LEASE_SECONDS="60") as up,
        Client(up.url, up.api().token, progress=False) as connected,
    ):
        for name in arguments.datasets:
            row(name, *label(connected, arguments.data / name))
