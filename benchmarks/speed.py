"""Training and classifying on BANKING77, beside benchmarks/baseline.py on the same cores."""

import csv
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import corpus
from benchmarks.corpus import Rows, default_encoder, header, read, row, without_llm
from benchmarks.texts import distinct_texts
from shortlist.classifiers import Settings, fit

TEXTS = 6000
CHUNK_ROWS = 2000
SINGLE_TEXTS = 500


def run(data: Path, baseline_python: Path) -> None:
    folder = data / "banking77"
    pairs = list(distinct_texts(folder / "test.csv", TEXTS))
    new = Rows([text for text, _ in pairs], [label for _, label in pairs])
    rows, encoder = read(folder / "train.csv"), default_encoder()

    started = time.perf_counter()
    classifier = without_llm(fit(rows.texts, rows.labels, Settings(), encoder=encoder))
    trained = time.perf_counter()
    predictions = []
    for start in range(0, TEXTS, CHUNK_ROWS):
        predictions += classifier.predict(new.texts[start : start + CHUNK_ROWS])
    rate = TEXTS / (time.perf_counter() - trained)

    waits = []
    for text in new.texts[:SINGLE_TEXTS]:
        asked = time.perf_counter()
        classifier.predict([text])
        waits.append(time.perf_counter() - asked)

    baseline = baseline_figures(baseline_python, folder / "train.csv", pairs)
    header(f"{TEXTS:,} distinct texts", "", "Training, s", "Texts a second", "Accuracy")
    row(
        "sentence-transformers script",
        f"{baseline['train_seconds']:.0f}",
        f"{baseline['texts_per_second']:,.0f}",
        f"{baseline['accuracy']:.1%}",
    )
    accuracy = new.right(predictions).mean()
    row("Shortlist", f"{trained - started:.0f}", f"{rate:,.0f}", f"{accuracy:.1%}")
    print(f"\nShortlist classifies {rate / baseline['texts_per_second']:.1f} times as fast.")
    print(f"One text takes {1000 * np.quantile(waits, 0.95):.1f} ms at the 95th percentile.")


def baseline_figures(python: Path, train: Path, pairs: list[tuple[str, str]]) -> dict[str, float]:
    with tempfile.NamedTemporaryFile("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *pairs])
        file.flush()
        # -P keeps this folder's modules from shadowing the ones that the baseline imports.
        command = [str(python), "-P", str(Path(__file__).with_name("baseline.py"))]
        return json.loads(subprocess.check_output([*command, str(train), file.name]))


def main() -> None:
    parser = corpus.parser(__doc__)
    parser.add_argument("baseline_python", type=Path, help="a Python with sentence-transformers")
    arguments = parser.parse_args()
    run(arguments.data, arguments.baseline_python)


if __name__ == "__main__":
    main()
