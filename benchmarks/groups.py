"""Groups: how many form in real files, how many planted links are found, and at what cost."""

import csv
import random
import resource
import textwrap
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from benchmarks import corpus
from benchmarks.corpus import header, row
from benchmarks.texts import CLOSINGS, OPENINGS, distinct_texts
from shortlist.classifiers.data.groups import find_groups

DATASETS = ("banking77", "clinc150", "hwu64", "ag_news", "emails", "food_recalls", "sib_zho")
SIZES = (20_000, 200_000)
ORIGINALS = 600
# Model-written.
REPLIES = (
    "Any news on this?", "I still have not heard back from you.", "Thanks",
    "Could somebody please look at my message below?", "This is the second time that I write.",
)  # fmt: skip
NAMES = ("Anna Berg", "Ben", "Carla Diaz", "Dev", "Eva Novak", "Farid", "Grace Liu", "Hugo")
DISCLAIMER = "This message is confidential. If it reached you by mistake, please delete it."


def marked(text: str) -> str:
    return textwrap.indent(textwrap.fill(text, 40), "> ")


def typo(text: str, chance: random.Random) -> str:
    at = chance.randrange(len(text))
    return text[:at] + text[at + 1 :]


def cut(text: str) -> str:
    return text[: max(40, len(text) // 2)]


def reply(chance: random.Random) -> str:
    return f"{chance.choice(REPLIES)}\n{chance.choice(NAMES)}\n\n"


def heading(chance: random.Random) -> str:
    return f"On {chance.randint(1, 28)} May, {chance.choice(NAMES)} wrote:\n"


def nested(text: str, chance: random.Random) -> list[str]:
    thread = [text]
    for _ in range(19):
        thread.append(reply(chance) + heading(chance) + textwrap.indent(thread[-1], "> "))
    return thread


# Each makes rows that belong together from one text.
FORMS: dict[str, Callable[[str, random.Random], list[str]]] = {
    "Ticket number": lambda t, c: [f"[#{c.randrange(10**6)}] {t}" for _ in range(2)],
    "Greeting and name": lambda t, c: [
        f"{c.choice(OPENINGS)} {t}\n{c.choice(CLOSINGS)}\n{c.choice(NAMES)}" for _ in range(2)
    ],
    "Typo": lambda t, c: [t, typo(t, c)],
    "Marked quote": lambda t, c: [t, reply(c) + heading(c) + marked(t)],
    "Unmarked quote": lambda t, c: [t, reply(c) + textwrap.fill(t, 40)],
    "HTML quote": lambda t, c: [t, f"<p>{reply(c)}</p><blockquote>{t}</blockquote>"],
    "Cut-off quote": lambda t, c: [t, reply(c) + marked(cut(t))],
    "Cut-off, unmarked": lambda t, c: [t, reply(c) + cut(t)],
    "Absent original": lambda t, c: [reply(c) + heading(c) + marked(t) for _ in range(2)],
    "Absent, unmarked": lambda t, c: [reply(c) + t for _ in range(2)],
    "Under a disclaimer": lambda t, c: [
        f"{t}\n\n{DISCLAIMER}",
        f"{reply(c)}{DISCLAIMER}\n\n{heading(c)}{marked(t)}\n{marked(DISCLAIMER)}",
    ],
    "Thread of 20": nested,
}


def read(folder: Path) -> list[str]:
    with (folder / "train.csv").open(newline="", encoding="utf-8") as file:
        return [record.get("text") or record["body"] for record in csv.DictReader(file)]


def largest(keys: np.ndarray) -> list[int]:
    return sorted(np.unique(keys, return_counts=True)[1].tolist(), reverse=True)


def real_files(data: Path) -> None:
    header("Files as they are", "Dataset", "Rows", "Rows in a group", "Largest groups")
    for name in DATASETS:
        sizes = largest(find_groups(read(data / name)))
        grouped = sum(size for size in sizes if size > 1) / sum(sizes)
        row(name, f"{sum(sizes):,}", f"{grouped:.1%}", ", ".join(map(str, sizes[:5])))


def planted_links(data: Path) -> None:
    header("Share of planted links found (rows in the largest group)", "Form", *DATASETS)
    files = [read(data / name) for name in DATASETS]
    for form, make in FORMS.items():
        cells = []
        for texts in files:
            chance = random.Random(0)
            texts = chance.sample(texts, ORIGINALS)  # noqa: PLW2901
            sets = [make(text, chance) for text in texts[: ORIGINALS // 6]]
            keys = find_groups([text for rows in sets for text in rows] + texts[len(sets) :])
            planted = keys[: len(sets) * len(sets[0])].reshape(len(sets), -1)
            cells.append(f"{(planted[:, 1:] == planted[:, :1]).mean():.0%} ({largest(keys)[0]})")
        row(form, *cells)


def cost(data: Path, sizes: Sequence[int]) -> None:
    header("Cost", "Rows", "Text, MB", "CPU seconds", "Peak memory so far, GB", "Largest group")
    source = data / "banking77/train.csv"
    news = " ".join(read(data / "ag_news"))
    inputs = [[text for text, _ in distinct_texts(source, size)] for size in sizes]
    for texts in (*inputs, [news[start : start + 10**6] for start in range(0, 50_000, 10_000)]):
        started = time.process_time()
        keys = find_groups(texts)
        seconds = time.process_time() - started
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        megabytes = sum(map(len, texts)) / 1e6
        row(
            f"{len(texts):,}", f"{megabytes:.1f}", f"{seconds:.1f}", f"{peak:.1f}", largest(keys)[0]
        )


def main() -> None:
    parser = corpus.parser(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=SIZES)
    arguments = parser.parse_args()
    cost(arguments.data, arguments.rows)
    real_files(arguments.data)
    planted_links(arguments.data)


if __name__ == "__main__":
    main()
