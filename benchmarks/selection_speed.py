"""Meta-Sel's selection in blocks, beside calling scikit-learn once a query.

python -m benchmarks.selection_speed DATA_FOLDER
"""

import time
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import cosine_similarity
from threadpoolctl import threadpool_limits

from benchmarks import corpus
from shortlist.classifiers.selectors import MetaSel, Pool

QUERIES = 1000
K = 5
ROUNDS = 3


def main(data: Path) -> None:
    train = corpus.read(data / "liu54" / "train.csv")
    texts, queries = train.texts, corpus.read(data / "liu54" / "test.csv").texts[:QUERIES]
    meta_sel = MetaSel.fit(Pool.fit(texts, train.labels))

    # The paper's steps as written, with the same learned weights.
    vectoriser = TfidfVectorizer(stop_words="english")
    pool, lengths = vectoriser.fit_transform(texts), np.array([len(text) for text in texts])
    model = LogisticRegression()
    model.coef_ = np.array([[meta_sel.weights["cosine"], meta_sel.weights["length"]]])
    model.intercept_, model.classes_ = np.array([meta_sel.weights["intercept"]]), np.array([0, 1])

    def one_query(query: str) -> list[str]:
        cosines = cosine_similarity(vectoriser.transform([query]), pool)[0]
        scores = model.decision_function(np.column_stack([cosines, lengths / max(1, len(query))]))
        return [texts[row] for row in np.argsort(-scores, kind="stable")[:K]]

    plain_seconds, our_seconds = [], []
    for _ in range(ROUNDS):
        started = time.process_time()
        plain = [one_query(query) for query in queries]
        between = time.process_time()
        ours = [[example.text for example in found] for found in meta_sel.select(queries, K)]
        plain_seconds.append(between - started)
        our_seconds.append(time.process_time() - between)
    same = sum(a == b for a, b in zip(plain, ours, strict=True))
    print(f"{len(queries):,} queries over {len(texts):,} rows; processor time, best of {ROUNDS}")
    print(f"scikit-learn once a query: {min(plain_seconds):.2f} s")
    ratio = min(plain_seconds) / min(our_seconds)
    print(f"Shortlist: {min(our_seconds):.2f} s, {ratio:.1f} times as fast")
    print(f"The same examples in the same order: {same:,} of {len(queries):,}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(corpus.parser(__doc__).parse_args().data)
