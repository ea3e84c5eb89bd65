"""Time and memory of training on ever more distinct BANKING77-like rows, on one thread."""

import multiprocessing
import resource
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks import corpus
from benchmarks.corpus import default_encoder, header, read, row, without_llm
from benchmarks.texts import distinct_texts
from shortlist.classifiers import Settings, fit

SIZES = (20_000, 200_000, 500_000)


def run(data: Path, sizes: Sequence[int] = SIZES) -> None:
    header("Training", "Rows", "CPU seconds", "Times the first", "Peak memory, GB", "Test accuracy")
    first = None
    for size in sizes:
        # A process of its own, so that the peak is this size's alone.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, gigabytes, accuracy = pool.submit(_train, data / "banking77", size).result()
        first = first or seconds
        times = seconds / first
        row(f"{size:,}", f"{seconds:.0f}", f"{times:.1f}", f"{gigabytes:.1f}", f"{accuracy:.1%}")


def _train(folder: Path, size: int) -> tuple[float, float, float]:
    texts, labels = zip(*distinct_texts(folder / "train.csv", size), strict=True)
    encoder = default_encoder(threads=1)
    with threadpool_limits(1):
        started = time.process_time()
        classifier = without_llm(fit(texts, labels, Settings(), encoder=encoder))
        seconds = time.process_time() - started
        test = read(folder / "test.csv")
        accuracy = test.right(classifier.predict(test.texts)).mean()
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, accuracy


def main() -> None:
    parser = corpus.parser(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=SIZES)
    arguments = parser.parse_args()
    run(arguments.data, arguments.rows)


if __name__ == "__main__":
    main()
