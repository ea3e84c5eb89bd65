"""Any number of distinct texts like a dataset's own, for speed and scale benchmarks.

python -m benchmarks.texts DATA/banking77/test.csv 1000000 > million.csv
"""

import argparse
import csv
import random
import sys
from collections.abc import Iterator
from pathlib import Path

from shortlist.classifiers import text_key

OPENINGS = (
    "Hi,", "Hello,", "Hey,", "Hi there,", "Good morning,", "Good evening,", "Sorry,", "Excuse me,",
    "Quick question:", "Help!", "OK so", "Please,", "Dear team,", "Hello again,", "So,", "Also,",
    "One more thing:", "Urgent:", "Morning,", "Just checking,",
)  # fmt: skip
CLOSINGS = (
    "Thanks.", "Thank you.", "Please help.", "Any ideas?", "Cheers.", "Please advise.", "Thanks!",
    "Let me know.", "Can you help?", "Many thanks.", "Regards.", "It is urgent.", "Help please.",
    "Thanks a lot.", "I need help.", "Please check.", "Thx", "Appreciate it.", "Best wishes.",
    "Ta.",
)  # fmt: skip


def distinct_texts(source: Path, count: int, seed: int = 0) -> Iterator[tuple[str, str]]:
    """(text, label) pairs: rows of `source` with a greeting, a sign-off or a slip of the hand.

    No two are copies of each other or of a source row. To time classifying, take a test file:
    variations of training rows would be too easy.
    """
    with source.open(newline="", encoding="utf-8") as file:
        rows = [(row["text"], row["label"]) for row in csv.DictReader(file)]
    chance = random.Random(seed)
    seen = {text_key(text) for text, _ in rows}
    wanted = len(seen) + count
    while len(seen) < wanted:
        text, label = chance.choice(rows)
        text = _vary(text, chance)
        if (key := text_key(text)) not in seen:
            seen.add(key)
            yield text, label


def _vary(text: str, chance: random.Random) -> str:
    words = text.split()
    at = chance.randrange(len(words))
    slip = chance.random()
    if slip < 0.25 and len(words) > 4:
        del words[at]
    elif slip < 0.5 and len(words[at]) > 3:
        letter = chance.randrange(len(words[at]))
        words[at] = words[at][:letter] + words[at][letter + 1 :]
    if chance.random() < 0.5:
        words.insert(0, chance.choice(OPENINGS))
    if chance.random() < 0.5:
        words.append(chance.choice(CLOSINGS))
    return " ".join(words)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a CSV file with the columns text and label")
    parser.add_argument("count", type=int)
    arguments = parser.parse_args()
    writer = csv.writer(sys.stdout)
    writer.writerow(["text", "label"])
    writer.writerows(distinct_texts(arguments.source, arguments.count))


if __name__ == "__main__":
    main()
