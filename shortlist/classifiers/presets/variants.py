"""The names of the methods, and the settings in which two runs of one method can differ."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from shortlist.classifiers.presets.preset import CICLE, META_SEL

META_SEL_BASELINES = (
    "random",
    "icl",
    "few-shot-cot",
    "zero-shot-cot",
    "diversity",
    "uncertainty",
    "influence",
    "ts-bandit",
    "a2c",
    "rdes",
    "reinforce",
)
PER_CLASS_BASELINES = ("per-class-random", "per-class-sparse", "per-class-dense")
METHOD_NAMES = ("base", "auto", "meta-sel", "cicle", *META_SEL_BASELINES, *PER_CLASS_BASELINES)
# These are rewarded when the LLM is right, and so can also follow the paper's online protocol.
LEARNERS = ("ts-bandit", "a2c", "rdes", "reinforce")
# These put questions to the LLM before or while they choose.
CONSULT_THE_LLM = (*LEARNERS, "few-shot-cot", "auto")
# These need the sentence encoder.
ENCODE = ("auto", "per-class-dense")

# Queries and candidates. The paper gives only the full size; the small and large are ours.
META_TRAINING = {"none": None, "small": (20, 100), "full": (60, 300), "large": (120, 600)}
PAPER_K = META_SEL.example_count
EXAMPLES_PER_LABEL = CICLE.example_count


@dataclass(frozen=True)
class Variant:
    method: str
    k: int = PAPER_K
    meta_training: str = "full"
    per_class: bool = False  # CICLe calibrates each class apart
    nearest_first: bool = False  # CICLe sorts examples as its authors' code does
    learning_rows: int = 200
    online: bool = False  # a learner learns from test labels, as in the paper

    def to_json(self) -> dict[str, Any]:
        """The variant as a cell stores it, and as REST shows it."""
        return {
            "method": self.method,
            "k": self.k,
            "meta_training": self.meta_training,
            "per_class": self.per_class,
            "nearest_first": self.nearest_first,
            "learning_rows": self.learning_rows,
            "online": self.online,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Variant":
        return cls(
            method=stored["method"],
            k=stored["k"],
            meta_training=stored["meta_training"],
            per_class=stored["per_class"],
            nearest_first=stored["nearest_first"],
            learning_rows=stored["learning_rows"],
            online=stored["online"],
        )

    def __str__(self) -> str:
        notes = {
            f"k={self.k}": self.k != PAPER_K,
            "no meta-training": self.meta_training == "none",
            f"{self.meta_training} meta-training": self.meta_training in ("small", "large"),
            "per class": self.per_class,
            "nearest first": self.nearest_first,
            "online": self.online,
        }
        differences = ", ".join(note for note, applies in notes.items() if applies)
        return f"{self.method} ({differences})" if differences else self.method
