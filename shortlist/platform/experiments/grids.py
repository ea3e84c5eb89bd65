"""What an experiment varies, its limits, and the grids that come ready-made."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from shortlist.classifiers.presets.variants import (
    LEARNERS,
    META_SEL_BASELINES,
    META_TRAINING,
    METHOD_NAMES,
    PER_CLASS_BASELINES,
    Variant,
)
from shortlist.platform.errors import InputError

MOST_TRAIN_ROWS = 50_000
MOST_TEST_ROWS = 20_000
MOST_CELLS = 2_000
MOST_PREDICTIONS = 2_000_000
MOST_LEARNING_ROWS = 5_000
MOST_VALUES = 50  # in each list of a grid
LARGEST_K = 50
TEST_SUBSETS = ("stratified", "challenge")
CALIBRATIONS = ("standard", "per-class")


@dataclass(frozen=True)
class Grid:
    """Plain JSON fields, named as in the REST API."""

    methods: list[str]
    llms: list[str] = field(default_factory=list)  # none: compare the selection alone
    seeds: list[int] = field(default_factory=lambda: [42])
    train_sizes: list[int] = field(default_factory=list)  # none: every training row
    test_size: int | None = None
    test_subset: str = "stratified"
    # Meta-Sel's ablations, each apart from the other.
    meta_sel_k: list[int] = field(default_factory=list)
    meta_training: list[str] = field(default_factory=list)
    calibrations: list[str] = field(default_factory=lambda: ["standard"])
    nearest_first: bool = False
    learning_rows: int = 200
    online: bool = False
    thinking: bool = False

    def variants(self) -> list[Variant]:
        return list(dict.fromkeys(v for method in self.methods for v in self._variants_of(method)))

    def sizes_within(self, rows: int) -> list[int]:
        return sorted({min(size, rows) for size in self.train_sizes} or {rows})

    def check(self) -> None:
        for name in ("methods", "seeds", "calibrations"):
            if not getattr(self, name):
                raise InputError(f"Give at least one of the {name}.", name)
        _among(self.methods, METHOD_NAMES, "methods")
        _among(self.meta_training, META_TRAINING, "meta_training")
        _among(self.calibrations, CALIBRATIONS, "calibrations")
        _among([self.test_subset], TEST_SUBSETS, "test_subset")
        _between(self.seeds, 0, 2**31 - 1, "seeds")
        _between(self.train_sizes, 10, MOST_TRAIN_ROWS, "train_sizes")
        _between(self.meta_sel_k, 1, LARGEST_K, "meta_sel_k")
        _between([self.learning_rows], 0, MOST_LEARNING_ROWS, "learning_rows")
        if self.test_size is not None:
            _between([self.test_size], 1, MOST_TEST_ROWS, "test_size")
        elif self.test_subset == "challenge":
            raise InputError("Say how many rows the challenge subset should hold.", "test_size")
        if self.thinking and not self.llms:
            raise InputError("Choose an LLM to think, or turn thinking off.", "thinking")
        for name in ("llms", "seeds"):
            if len(set(getattr(self, name))) < len(getattr(self, name)):
                raise InputError(f"Give each of the {name} once.", name)

    def _variants_of(self, method: str) -> list[Variant]:
        plain = Variant(method)
        if method == "meta-sel":
            return [
                plain,
                *(replace(plain, k=k) for k in self.meta_sel_k),
                *(replace(plain, meta_training=size) for size in self.meta_training),
            ]
        if method == "cicle":
            return [
                replace(plain, per_class=name == "per-class", nearest_first=self.nearest_first)
                for name in self.calibrations
            ]
        if method in LEARNERS:
            return [replace(plain, learning_rows=self.learning_rows, online=self.online)]
        return [plain]


def _among(values: list[str], known: Collection[str], name: str) -> None:
    for value in values:
        if value not in known:
            raise InputError(f"“{value[:40]}” is not one of: {', '.join(known)}.", name)


def _between(values: list[int], lowest: int, highest: int, name: str) -> None:
    if not all(lowest <= value <= highest for value in values):
        raise InputError(f"Give whole numbers from {lowest:,} to {highest:,}.", name)


# What a request says is laid over these.
READY_MADE: dict[str, dict[str, Any]] = {
    "meta-sel-paper": {
        "methods": ["base", "meta-sel", *META_SEL_BASELINES],
        "seeds": [42, 43, 44],
        "test_size": 1000,
        "test_subset": "challenge",
        "meta_sel_k": [3, 10, 20],
        "meta_training": ["none", "small", "large"],
    },
    "cicle-paper": {
        "methods": ["base", "cicle", *PER_CLASS_BASELINES],
        "train_sizes": [100, 200, 300, 400, 500, 1000, 2000, 3000, 4000, 5000],
        "test_size": 1000,
        "calibrations": ["per-class", "standard"],
    },
    # Leaves out the two that must encode every training row, and the one without examples.
    "selection": {
        "methods": [
            name
            for name in METHOD_NAMES
            if name not in ("auto", "per-class-dense", "zero-shot-cot")
        ],
        "llms": [],
        "test_size": 500,
    },
}
