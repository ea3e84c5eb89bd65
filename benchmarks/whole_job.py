"""From upload to export through `shortlist up`, beside benchmarks/baseline.py on the same cores.

python -m benchmarks.whole_job DATA BASELINE_PYTHON
"""

import csv
import tempfile
import time
from pathlib import Path

from benchmarks import corpus
from benchmarks.corpus import Rows, header, read, row
from benchmarks.real_texts import TASKS
from benchmarks.served import upload, wait
from benchmarks.speed import baseline_figures
from benchmarks.texts import distinct_texts
from tests.system.stack import Api, Up

Pairs = list[tuple[str, str]]


def numbered(rows: Rows, times: int) -> Pairs:
    """A model shares work only among 512 rows in turn, so these copies lie too far apart."""
    pairs = list(zip(rows.texts, rows.labels, strict=True)) * times
    return [(f"{text} {number}", label) for number, (text, label) in enumerate(pairs)]


def write(path: Path, pairs: Pairs) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *pairs])
    return path


def rows_a_second(api: Api, project: str, model: str, path: Path, rows: int) -> float:
    started = time.perf_counter()
    run = wait(api, api.run(project, model, upload(api, project, path)))
    with api.http.stream("GET", f"{run}export.csv") as export:
        assert sum(chunk.count(b"\n") for chunk in export.iter_bytes()) > rows
    return rows / (time.perf_counter() - started)


def main() -> None:
    parser = corpus.parser(__doc__)
    parser.add_argument("baseline_python", type=Path, help="a Python with sentence-transformers")
    arguments = parser.parse_args()
    banking, recalls = arguments.data / "banking77", TASKS["hazard-category"]
    # The training rows, and then each file with how many of its rows the script is timed on.
    jobs = [
        (
            read(banking / "train.csv"),
            ("BANKING77, numbered", numbered(read(banking / "test.csv"), 20), 5000),
            ("BANKING77, varied", list(distinct_texts(banking / "test.csv", 50_000)), 5000),
        ),
        (
            recalls(arguments.data, "train"),
            ("Food recalls", numbered(recalls(arguments.data, "test"), 20), 565),
        ),
    ]
    header("Rows a second", "Texts", "Rows", "The script", "Shortlist", "Times as fast")
    with (
        tempfile.TemporaryDirectory() as name,
        Up(Path(name), SHORTLIST_ENCODER="", SHORTLIST_LEASE_SECONDS="") as up,
    ):
        api, folder = up.api(), Path(name)
        for number, (rows, *files) in enumerate(jobs):
            project = api.project(f"Job {number}")
            taught = list(zip(rows.texts, rows.labels, strict=True))
            dataset = upload(api, project, write(folder / "train.csv", taught))
            model = wait(api, api.train(project, dataset))
            # What the script has learnt makes no difference to its speed.
            few = write(folder / "few.csv", taught[:: len(taught) // 200])
            for title, pairs, timed in files:
                script = baseline_figures(arguments.baseline_python, few, pairs[-timed:])
                theirs = script["texts_per_second"]
                path = write(folder / "new.csv", pairs)
                ours = rows_a_second(api, project, model, path, len(pairs))
                figures = f"{theirs:,.0f}", f"{ours:,.0f}", f"{ours / theirs:.1f}"
                row(title, f"{len(pairs):,}", *figures)


if __name__ == "__main__":
    main()
