"""What training leaves: all that does not depend on a target or an LLM."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from shortlist.classifiers.bases.fitting import Base
from shortlist.classifiers.doubts import Doubt
from shortlist.classifiers.encoders import Encoder
from shortlist.classifiers.llm import Example
from shortlist.classifiers.llm.asking import Asker
from shortlist.classifiers.presets import PRESETS
from shortlist.classifiers.promise.evidence import Evidence
from shortlist.classifiers.promise.split import NOT_IN_TRAINING
from shortlist.classifiers.reports import TrainingReport
from shortlist.classifiers.selectors import Pool, nearest


@dataclass(frozen=True, eq=False)
class Fitted:
    preset: str
    labels: list[str]
    base: Base
    pool: Pool
    pool_groups: np.ndarray
    meta_sel_weights: dict[str, float]  # empty if the preset does not use Meta-Sel
    tuning: Evidence  # fitted rows, scored out of fold: they make every choice
    calibration: Evidence  # held-out rows: they make none. May be empty
    keys: np.ndarray  # of the distinct training texts, sorted
    key_splits: np.ndarray
    doubts: list[Doubt]
    report: TrainingReport

    @property
    def encoder(self) -> Encoder | None:
        return self.base.encoder

    @property
    def encoder_name(self) -> str:
        return self.encoder.name if self.encoder else ""

    @property
    def reference(self) -> Evidence:
        """What stands for new data: the held-out rows, or out-of-fold ones if there are none."""
        return self.calibration if len(self.calibration) else self.tuning

    @property
    def asker(self) -> Asker:
        return Asker(PRESETS[self.preset], self.pool, self.meta_sel_weights, self.encoder)

    def splits(self, keys: Sequence[int]) -> np.ndarray:
        """NOT_IN_TRAINING, FITTED or HELD_OUT for each `text_key`."""
        wanted = np.asarray(keys, dtype=np.int64)
        at = np.searchsorted(self.keys, wanted).clip(max=len(self.keys) - 1)
        return np.where(self.keys[at] == wanted, self.key_splits[at], NOT_IN_TRAINING)

    def similar(self, text: str, k: int) -> list[Example]:
        vectors = self.encoder.encode([text]) if self.encoder else None
        return list(nearest(self.pool, [text], k, vectors)[0])

    def save(self, file: BinaryIO) -> None:
        from shortlist.classifiers import model_file

        model_file.write(file, self)

    @classmethod
    def load(cls, file: BinaryIO, load_encoder: Callable[[str], Encoder]) -> "Fitted":
        """Raises ModelFileError, or what `load_encoder` raises."""
        from shortlist.classifiers import model_file

        return model_file.read(file, load_encoder)
