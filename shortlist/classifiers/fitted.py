"""What training leaves: all that does not depend on a target or an LLM."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from shortlist.classifiers import model_file
from shortlist.classifiers.bases.blend import Blend, Head, SecondStage
from shortlist.classifiers.bases.lexical import Lexical
from shortlist.classifiers.bases.ngrams import Vocabulary
from shortlist.classifiers.bases.novelty import NoveltyScale
from shortlist.classifiers.bases.paper import PaperBase
from shortlist.classifiers.bases.scores import Scores
from shortlist.classifiers.bases.semantic import Semantic
from shortlist.classifiers.encoders import Encoder
from shortlist.classifiers.llm import Example
from shortlist.classifiers.selectors import MetaSel, Pool, nearest, nearest_per_label

NOT_IN_TRAINING, FITTED, HELD_OUT = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Evidence:
    """Distinct labelled texts with scores that did not see their labels, in random order."""

    texts: list[str]
    truths: np.ndarray  # -1 for a label that the model does not have
    scores: Scores

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, rows: np.ndarray) -> "Evidence":
        return Evidence([self.texts[row] for row in rows], self.truths[rows], self.scores[rows])

    def names(self, labels: list[str]) -> list[str | None]:
        return [labels[truth] if truth >= 0 else None for truth in self.truths.tolist()]


@dataclass(frozen=True, eq=False)
class Fitted:
    preset: str
    labels: list[str]
    base: PaperBase | Blend
    pool: Pool
    meta_sel_weights: dict[str, float]  # empty under `cicle`
    tuning: Evidence  # fitted rows, scored out of fold: they make every choice
    calibration: Evidence  # held-out rows: they only calibrate and certify. May be empty
    keys: np.ndarray  # of the distinct training texts, sorted
    key_roles: np.ndarray
    held_out: np.ndarray  # for each input row
    suspects: list[tuple[int, str, float]]
    report: dict[str, Any]

    @property
    def encoder(self) -> Encoder | None:
        second = self.base.second if isinstance(self.base, Blend) else None
        return second.encoder if second else None

    @property
    def encoder_name(self) -> str:
        return self.encoder.name if self.encoder else ""

    @property
    def reference(self) -> Evidence:
        """What stands for new data: the held-out rows, or out-of-fold ones if there are none."""
        return self.calibration if len(self.calibration) else self.tuning

    def roles(self, keys: Sequence[int]) -> np.ndarray:
        """NOT_IN_TRAINING, FITTED or HELD_OUT for each `text_key`."""
        wanted = np.asarray(keys, dtype=np.int64)
        at = np.searchsorted(self.keys, wanted).clip(max=len(self.keys) - 1)
        return np.where(self.keys[at] == wanted, self.key_roles[at], NOT_IN_TRAINING)

    def examples(
        self, texts: Sequence[str], candidates: Sequence[Sequence[str]], k: int
    ) -> list[tuple[Example, ...]]:
        """k fitted rows for each text under `meta-sel`; otherwise k for each of its candidates."""
        if self.preset == "cicle":
            return nearest_per_label(self.pool, texts, candidates, k)
        meta_sel = MetaSel(self.pool, self.meta_sel_weights)
        if self.preset == "meta-sel":
            return meta_sel.select(texts, k)
        return meta_sel.select_per_label(texts, candidates, k, self._vectors(texts))

    def similar(self, text: str, k: int) -> list[Example]:
        return list(nearest(self.pool, [text], k, self._vectors([text]))[0])

    def save(self, file: BinaryIO) -> None:
        model_file.write(file, self, PARTS)

    @classmethod
    def load(cls, file: BinaryIO, load_encoder: Callable[[str], Encoder]) -> "Fitted":
        """Raises ModelFileError, or what `load_encoder` raises."""
        return model_file.read(file, PARTS, load_encoder)

    def _vectors(self, texts: Sequence[str]) -> np.ndarray | None:
        return self.encoder.encode(texts) if self.encoder else None


# The only classes that a model file may name. Their names and fields are the file's format.
PARTS = (
    Blend,
    Evidence,
    Fitted,
    Head,
    Lexical,
    NoveltyScale,
    PaperBase,
    Scores,
    SecondStage,
    Semantic,
    Vocabulary,
)
