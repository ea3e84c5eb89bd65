"""The labelled rows from which examples are chosen."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from shortlist.classifiers.data.tags import is_tags, split_tags
from shortlist.classifiers.data.texts import MAX_CHARACTERS, cut
from shortlist.classifiers.data.words import split_whole_words, split_words
from shortlist.classifiers.llm import Example
from shortlist.classifiers.selectors.features import Features, quantise

MAX_WORDS = 500_000


@dataclass(frozen=True, eq=False)
class Pool:
    texts: list[str]
    labels: list[str]  # sorted names, or sets of tags
    label_ids: np.ndarray  # each row's position in `labels`
    features: Features
    vectoriser: TfidfVectorizer
    max_characters: int | None = None  # kept or read of a text; None: all of it

    @classmethod
    def fit(
        cls,
        texts: Sequence[str],
        labels: Sequence[str],
        vectors: np.ndarray | None = None,
        stop_words: str | None = "english",
    ) -> "Pool":
        """Index the texts.

        Meta-Sel removes English stop words, and CICLe gives `stop_words=None`.
        """
        texts = [cut(text) for text in texts]
        vectoriser = TfidfVectorizer(
            tokenizer=split_whole_words,
            token_pattern=None,
            stop_words=stop_words,
            max_features=MAX_WORDS,
        )
        if not any(map(vectoriser.build_analyzer(), texts)):
            vectoriser.set_params(vocabulary=[""])  # scikit-learn refuses an empty vocabulary
        tfidf = vectoriser.fit_transform(texts)
        names = sorted(set(labels))
        ids = {name: position for position, name in enumerate(names)}
        label_ids = np.array([ids[label] for label in labels], dtype=np.int32)
        features = _features(tfidf, texts, vectors)
        return cls(texts, names, label_ids, features, vectoriser, MAX_CHARACTERS)

    def __len__(self) -> int:
        return len(self.texts)

    def queries(self, texts: Sequence[str], vectors: np.ndarray | None = None) -> Features:
        if len(texts) == 0:
            return self.features[:0]
        texts = [text[: self.max_characters] for text in texts]
        return _features(self.vectoriser.transform(texts), texts, vectors)

    @cached_property
    def rows_by_label(self) -> dict[str, np.ndarray]:
        """The rows of each label or tag, in pool order."""
        ends = np.bincount(self.label_ids).cumsum()
        rows = np.split(np.argsort(self.label_ids, kind="stable"), ends[:-1])
        if not self.has_tags:
            return dict(zip(self.labels, rows, strict=True))
        by_tag = defaultdict(list)
        for label, own in zip(self.labels, rows, strict=True):
            for tag in split_tags(label):
                by_tag[tag].append(own)
        return {tag: np.sort(np.concatenate(blocks)) for tag, blocks in by_tag.items()}

    @property
    def has_tags(self) -> bool:
        return any(map(is_tags, self.labels[:1]))

    def alike(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Whether each pair of rows has the same label, or shares a tag. Shaped (left, right)."""
        ours, theirs = (
            [
                {self.labels[at], *split_tags(self.labels[at])}
                for at in self.label_ids[rows].tolist()
            ]
            for rows in (left, right)
        )
        return np.array([[not one.isdisjoint(other) for other in theirs] for one in ours])

    def examples(
        self, queries: Features, picks: Sequence[Sequence[int] | np.ndarray] | np.ndarray
    ) -> list[tuple[Example, ...]]:
        """The rows picked for each query, with their similarity to it.

        That is the cosine of their encoder vectors if both have one, otherwise of their TF-IDF.
        """
        counts = [len(rows) for rows in picks]
        rows = np.array([row for rows in picks for row in rows], dtype=np.intp)
        askers = np.repeat(np.arange(len(picks)), counts)
        if queries.vectors is None or self.features.vectors is None:
            products = queries.tfidf[askers].multiply(self.features.tfidf[rows])
            cosines = np.asarray(products.sum(axis=1)).ravel()
        else:
            (left, left_norms), (right, right_norms) = queries.encoded, self.features.encoded
            cosines = np.einsum("ij,ij->i", left[askers], right[rows], dtype=np.int32)
            cosines = cosines / (left_norms[askers] * right_norms[rows])
        examples = [
            Example(self.texts[row], self.labels[label_id], cosine)
            for row, label_id, cosine in zip(
                rows.tolist(), self.label_ids[rows].tolist(), cosines.tolist(), strict=True
            )
        ]
        return [tuple(examples[start:end]) for start, end in pairwise([0, *np.cumsum(counts)])]

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The whole pool as plain numeric arrays, which load without pickle."""
        tfidf = self.features.tfidf
        arrays = {
            **_pack("texts", self.texts),
            **_pack("labels", self.labels),
            **_pack("words", list(self.vectoriser.get_feature_names_out())),
            "idf": self.vectoriser.idf_,
            "label_ids": self.label_ids,
            "tfidf_data": tfidf.data,
            "tfidf_indices": tfidf.indices,
            "tfidf_indptr": tfidf.indptr,
        }
        if self.features.vectors is not None:
            arrays["vectors"] = self.features.vectors
        if self.max_characters is not None:
            arrays["max_characters"] = np.array(self.max_characters)
        if self.vectoriser.tokenizer is split_whole_words:
            arrays["whole_words"] = np.array(True)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Pool":
        texts, words = _unpack("texts", arrays), _unpack("words", arrays)
        split = split_whole_words if "whole_words" in arrays else split_words
        # Stop words need no saving: they are not in the vocabulary.
        vectoriser = TfidfVectorizer(tokenizer=split, token_pattern=None, vocabulary=words)
        vectoriser.idf_ = arrays["idf"]
        tfidf = sparse.csr_matrix(
            (arrays["tfidf_data"], arrays["tfidf_indices"], arrays["tfidf_indptr"]),
            shape=(len(texts), len(words)),
        )
        tfidf.check_format()  # SciPy's products trust the indices, and these come from a file
        features = Features(tfidf, _lengths(texts), arrays.get("vectors"))
        labels = _unpack("labels", arrays)
        most = int(arrays["max_characters"]) if "max_characters" in arrays else None
        return cls(texts, labels, arrays["label_ids"], features, vectoriser, most)


def _features(
    tfidf: sparse.csr_matrix, texts: Sequence[str], vectors: np.ndarray | None
) -> Features:
    return Features(tfidf, _lengths(texts), None if vectors is None else quantise(vectors))


def _lengths(texts: Sequence[str]) -> np.ndarray:
    return np.array([len(text) for text in texts], dtype=np.float64)


def _pack(name: str, strings: Sequence[str]) -> dict[str, np.ndarray]:
    joined = "".join(strings).encode(errors="surrogatepass")
    return {
        name: np.frombuffer(joined, dtype=np.uint8),
        f"{name}_ends": np.cumsum([len(string) for string in strings], dtype=np.int64),
    }


def _unpack(name: str, arrays: Mapping[str, np.ndarray]) -> list[str]:
    joined = arrays[name].tobytes().decode(errors="surrogatepass")
    return [joined[start:end] for start, end in pairwise([0, *arrays[f"{name}_ends"].tolist()])]
