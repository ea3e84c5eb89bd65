"""The names of the methods, and the settings in which two runs of one method can differ."""

from dataclasses import dataclass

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

# Queries and candidates. The paper gives only the full size; the small and large are ours.
META_TRAINING = {"none": None, "small": (20, 100), "full": (60, 300), "large": (120, 600)}
PAPER_K = 5
EXAMPLES_PER_LABEL = 2


@dataclass(frozen=True)
class Variant:
    method: str
    k: int = PAPER_K
    meta_training: str = "full"
    per_class: bool = False  # CICLe calibrates each class apart
    nearest_first: bool = False  # CICLe sorts examples as its authors' code does
    learning_rows: int = 200
    online: bool = False  # a learner learns from test labels, as in the paper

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
