"""Time and memory of importing and exporting a large CSV, through a real `shortlist up`.

    python -m benchmarks.files [--rows 1000000] [--repeat-text 1]

Each time is shown beside that of Python's `csv` module reading and rewriting the same file.
"""

import csv
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import httpx
import psutil

from tests.system.stack import Up, sample


def write_rows(path: Path, rows: int, repeat_text: int) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text", "label"])
        for number, row in zip(range(rows), cycle(sample("train.csv", 1_000))):
            writer.writerow([number, f"{row['text'] * repeat_text} №{number}", row["label"]])


def rewrite_seconds(path: Path) -> float:
    started = time.perf_counter()
    with (
        path.open(newline="", encoding="utf-8") as source,
        path.with_name("copy.csv").open("w", newline="", encoding="utf-8") as copy,
    ):
        csv.writer(copy).writerows(csv.reader(source))
    return time.perf_counter() - started


@contextmanager
def measured(up: Up, title: str, baseline_seconds: float) -> Iterator[None]:
    """Prints the time taken, and the peak memory of the largest of the server's processes."""
    over, peak = threading.Event(), 0
    processes = up.processes()

    def watch() -> None:
        nonlocal peak
        while not over.wait(0.05):
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    yield
    over.set()
    seconds = time.perf_counter() - started
    ratio = seconds / baseline_seconds
    print(f"{title:<14}{seconds:7.1f} s {ratio:6.1f} x csv {peak / 2**20:7,.0f} MB", flush=True)


@click.command()
@click.option("--rows", default=1_000_000)
@click.option("--repeat-text", default=1, help="Makes the texts this many times as long.")
@click.option("--export", "formats", multiple=True, default=["csv", "jsonl", "xlsx"])
def main(rows: int, repeat_text: int, formats: tuple[str, ...]) -> None:
    with TemporaryDirectory() as folder, Up(Path(folder), "--cpu-workers=1") as up:
        path = Path(folder, "rows.csv")
        write_rows(path, rows, repeat_text)
        baseline = rewrite_seconds(path)
        print(f"{rows:,} rows, {path.stat().st_size / 2**20:,.0f} MB; csv takes {baseline:.1f} s")
        api = up.api()
        api.http.timeout = httpx.Timeout(None)
        project = api.project("Files")
        with measured(up, "import", baseline), path.open("rb") as file:
            dataset = api.http.post(f"{project}datasets/", files={"file": file}).json()
            while dataset["status"] in ("queued", "running"):
                time.sleep(0.2)
                dataset = api.get(f"datasets/{dataset['id']}/")
        if dataset["status"] != "succeeded":
            sys.exit(dataset["error"])
        for suffix in formats:
            with (
                measured(up, f"export {suffix}", baseline),
                api.http.stream("GET", f"datasets/{dataset['id']}/export.{suffix}") as response,
            ):
                for _ in response.raise_for_status().iter_raw():
                    pass


if __name__ == "__main__":
    main()
