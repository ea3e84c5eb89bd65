"""The script a user would write: sentence-transformers and a logistic regression.

Run it with a Python that has sentence-transformers, which Shortlist does not install:

    PYTHON benchmarks/baseline.py TRAIN.csv TEXTS.csv

Both files have the columns text and label. It prints its times and accuracy as JSON.
"""

import argparse
import csv
import json
import time
from pathlib import Path

from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression


def read(path: Path) -> tuple[list[str], list[str]]:
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [row["text"] for row in rows], [row["label"] for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("texts", type=Path)
    arguments = parser.parse_args()
    train_texts, train_labels = read(arguments.train)
    texts, labels = read(arguments.texts)
    encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")

    started = time.perf_counter()
    model = LogisticRegression(C=100, max_iter=1000).fit(encoder.encode(train_texts), train_labels)
    trained = time.perf_counter()
    predicted = model.predict(encoder.encode(texts))
    classified = time.perf_counter()

    figures = {
        "train_seconds": trained - started,
        "texts_per_second": len(texts) / (classified - trained),
        "accuracy": float((predicted == labels).mean()),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
