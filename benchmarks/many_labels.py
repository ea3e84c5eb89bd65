"""Time, file size and accuracy of a model with 2,000 labels on 10,000 rows, on one thread."""

import io
import random
import time
from collections import defaultdict
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks import corpus
from benchmarks.corpus import Rows, default_encoder, header, read, row, without_llm
from shortlist.classifiers import Fitted, Settings, fit

LABELS = 2000
ROWS_PER_LABEL = 5


def two_requests(data: Path, labels: int) -> tuple[Rows, Rows]:
    """A BANKING77 request followed by an HWU64 one. The label is the pair of their intents."""
    chance = random.Random(0)

    def by_label(name: str, file: str) -> dict[str, list[str]]:
        rows, texts = read(data / name / file), defaultdict(list)
        for text, label in zip(rows.texts, rows.labels, strict=True):
            texts[label].append(text)
        return texts

    def draw(file: str, each: int) -> Rows:
        first, second = by_label("banking77", file), by_label("hwu64", file)
        pairs = [(one, other) for one in sorted(first) for other in sorted(second)]
        pairs = random.Random(1).sample(pairs, labels) * each
        return Rows(
            [f"{chance.choice(first[one])} {chance.choice(second[other])}" for one, other in pairs],
            [f"{one} {other}" for one, other in pairs],
        )

    return draw("train.csv", ROWS_PER_LABEL), draw("test.csv", 1)


def arbitrary(data: Path, labels: int) -> tuple[Rows, Rows]:
    """BANKING77's rows under labels that mean nothing, so that no label is easy to set apart."""
    chance = random.Random(0)

    def draw(file: str, each: int) -> Rows:
        texts = chance.sample(read(data / "banking77" / file).texts, labels * each)
        return Rows(texts, [f"label {place % labels}" for place in range(len(texts))])

    return draw("train.csv", ROWS_PER_LABEL), draw("test.csv", 1)


SETS = {"two-requests": two_requests, "arbitrary": arbitrary}


def measure(name: str, train: Rows, test: Rows) -> None:
    encoder, file = default_encoder(threads=1), io.BytesIO()
    with threadpool_limits(1):
        started = time.process_time()
        fitted = fit(train.texts, train.labels, Settings(), encoder=encoder)
        without_llm(fitted)
        fitted.save(file)
        saved = time.process_time()
        megabytes = file.tell() / 1e6
        file.seek(0)
        loaded = Fitted.load(file, lambda _: encoder)
        loading = time.process_time() - saved
        accuracy = test.right(without_llm(loaded).predict(test.texts)).mean()
    row(name, f"{saved - started:.0f}", f"{megabytes:.0f}", f"{loading:.1f}", f"{accuracy:.1%}")


def main() -> None:
    parser = corpus.parser(__doc__)
    parser.add_argument("--labels", type=int, default=LABELS)
    parser.add_argument("--only", nargs="+", choices=SETS, default=SETS)
    arguments = parser.parse_args()
    columns = "Set", "CPU seconds to train", "File, MB", "CPU seconds to load", "Test accuracy"
    header(f"{arguments.labels:,} labels", *columns)
    for name in arguments.only:
        measure(name, *SETS[name](arguments.data, arguments.labels))


if __name__ == "__main__":
    main()
