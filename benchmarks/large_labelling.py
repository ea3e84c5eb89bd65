"""Labelling a million rows through `shortlist up`, up to the end of the audit.

The texts are variations of BANKING77's, so this shows the waiting times and not the accuracy.
"""

import csv
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from benchmarks import corpus
from benchmarks.corpus import header, row
from benchmarks.served import upload, wait
from benchmarks.texts import distinct_texts
from tests.system.stack import Api, Up, id_of


def label(api: Api, labelling: str, truths: list[str]) -> dict[str, list[float]]:
    """The seconds of each wait and call, by what it was for."""
    seconds = defaultdict(list)
    while True:
        started = time.perf_counter()
        while (state := api.get(labelling))["learning"]:
            time.sleep(0.2)
        phase, learnt = state["phase"], time.perf_counter()
        seconds[f"Waiting while {phase}"].append(learnt - started)
        if phase == "checking" and not api.get(f"runs/{state['run']}/audit/")["checks_left"]:
            return seconds
        rows = api.post(f"{labelling}next/", rows=100)["rows"]
        seconds[f"Next rows while {phase}"].append(time.perf_counter() - learnt)
        print(phase, state["answered"], f"{learnt - started:.1f} s", flush=True)
        if rows:
            answers = [{"id": each["id"], "label": truths[each["position"]]} for each in rows]
            api.post(f"{labelling}answers/", answers=answers)


def run(data: Path, count: int, encoder: str, folder: Path) -> None:
    path, truths = folder / "raw.csv", []
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["text"])
        for text, truth in distinct_texts(data / "banking77" / "train.csv", count):
            writer.writerow([text])
            truths.append(truth)
    with Up(folder, SHORTLIST_ENCODER=encoder) as up:
        api = up.api()
        project = api.project("Raw")
        dataset = id_of(upload(api, project, path))
        made = api.post(f"{project}labellings/", dataset=dataset, labels=sorted(set(truths)))
        labelling = wait(api, f"labellings/{made['id']}/")
        seconds = label(api, labelling, truths)
        header("Seconds", "For", "Times", "Median", "Most")
        for name, each in seconds.items():
            row(name, len(each), f"{statistics.median(each):.1f}", f"{max(each):.1f}")
        state = api.get(labelling)
        print(
            f"\n{state['answered']:,} answers, {state['answers_left']:,} left: {state['accuracy']}"
        )


if __name__ == "__main__":
    parser = corpus.parser(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--encoder", default="none")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        run(arguments.data, arguments.rows, arguments.encoder, Path(temporary))
