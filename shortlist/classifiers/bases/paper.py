"""CICLe's base classifier: default TF-IDF and logistic regression with C = 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from shortlist.classifiers.bases.fitting import BaseFit, Lesson
from shortlist.classifiers.data.sampling import checked_rows, folds
from shortlist.classifiers.data.texts import MAX_CHARACTERS, cut
from shortlist.classifiers.data.words import split_words
from shortlist.classifiers.reporting.progress import Progress
from shortlist.classifiers.scores.scores import Scores

MAX_WEIGHTS = 5_000_000  # L-BFGS keeps some twenty copies of them
UNSEEN_LABEL = -30.0  # the intercept of a label that has no row


@dataclass(frozen=True, eq=False)
class PaperBase:
    words: list[str]
    idf: np.ndarray
    weights: np.ndarray  # (words, labels)
    intercepts: np.ndarray
    max_characters: int | None  # read of a text; None: all of it

    @classmethod
    def fit(cls, texts: Sequence[str], truths: np.ndarray, label_count: int) -> "PaperBase":
        """`truths` holds each text's label as a number below `label_count`."""
        texts = [cut(text) for text in texts]
        vectoriser = TfidfVectorizer(
            tokenizer=split_words, token_pattern=None, max_features=MAX_WEIGHTS // label_count
        )
        if not any(map(vectoriser.build_analyzer(), texts)):
            vectoriser.set_params(vocabulary=[""])  # scikit-learn refuses an empty vocabulary
        tfidf = vectoriser.fit_transform(texts)
        words = vectoriser.get_feature_names_out().tolist()
        return cls(words, vectoriser.idf_, *_regress(tfidf, truths, label_count), MAX_CHARACTERS)

    @property
    def encoder(self) -> None:
        return None

    def score(self, texts: Sequence[str]) -> Scores:
        """Score the texts. Novelty is 1 for a text without a known word, and otherwise 0."""
        tfidf = self._vectoriser.transform(text[: self.max_characters] for text in texts)
        probabilities = softmax(tfidf @ self.weights + self.intercepts, axis=1)
        return Scores(probabilities, (np.diff(tfidf.indptr) == 0).astype(float))

    @cached_property
    def _vectoriser(self) -> TfidfVectorizer:
        vectoriser = TfidfVectorizer(
            tokenizer=split_words, token_pattern=None, vocabulary=self.words
        )
        vectoriser.idf_ = self.idf
        return vectoriser


def fit_paper_base(lesson: Lesson, progress: Progress) -> BaseFit:
    progress.step(0, 0.3, "Learning words")
    base = PaperBase.fit(lesson.texts, lesson.truths, len(lesson.labels))
    out_of_fold = _out_of_fold(lesson, progress.step(0.3, 1, "Checking the labels"))
    return BaseFit(base, out_of_fold, np.arange(len(lesson.texts)))


def _out_of_fold(lesson: Lesson, progress: Progress) -> Scores:
    """Scores of the first rows, each from a classifier that has not seen its group."""
    texts, truths = lesson.texts, lesson.truths
    count, label_count = checked_rows(truths), int(truths.max()) + 1
    scores = Scores(np.empty((count, label_count), dtype=np.float32), np.empty(count))
    splits = folds(truths, lesson.fold_groups)
    for done, (fitted, scored) in enumerate(splits, start=1):
        base = PaperBase.fit([texts[row] for row in fitted], truths[fitted], label_count)
        fold = base.score([texts[row] for row in scored])
        scores.probabilities[scored], scores.novelty[scored] = fold.probabilities, fold.novelty
        progress(done / len(splits))
    return scores


def _regress(
    tfidf: sparse.csr_matrix, truths: np.ndarray, label_count: int
) -> tuple[np.ndarray, np.ndarray]:
    weights = np.zeros((tfidf.shape[1], label_count))
    intercepts = np.full(label_count, UNSEEN_LABEL)
    seen = np.unique(truths)
    intercepts[seen] = 0
    if len(seen) > 1:
        model = LogisticRegression(max_iter=1000).fit(tfidf, truths)
        columns = seen[-len(model.coef_) :]  # two labels give one row, for the second
        weights[:, columns], intercepts[columns] = model.coef_.T, model.intercept_
    return weights, intercepts
