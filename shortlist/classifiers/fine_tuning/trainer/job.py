"""What the trainer and its parent tell each other, through files in one folder."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

RECIPE, ROWS, WEIGHTS, DONE, TUNED = "recipe.json", "rows.npz", "weights.npz", "done", "tuned.npz"
ON_GPU = "on-gpu"  # The trainer makes this file before it uses a GPU.


@dataclass(frozen=True)
class Recipe:
    layers: int  # these five as in the encoder's Network
    middle: int
    heads: int
    activation: str
    epsilon: float
    pools_first_token: bool
    frozen_layers: int
    labels: int
    steps: int
    batch_rows: int
    learning_rate: float
    seed: int


@dataclass(frozen=True, eq=False)
class Job:
    recipe: Recipe
    weights: dict[str, np.ndarray]  # "words" has only those that the texts use
    ids: np.ndarray  # the tokens of all texts, as rows of "words"
    counts: np.ndarray  # of each text's tokens
    targets: np.ndarray  # the first rows show every label

    def write(self, folder: Path) -> None:
        (folder / RECIPE).write_text(json.dumps(asdict(self.recipe)))
        np.savez(folder / WEIGHTS, allow_pickle=False, **self.weights)
        np.savez(folder / ROWS, ids=self.ids, counts=self.counts, targets=self.targets)
        write_done(folder, 0)

    @classmethod
    def read(cls, folder: Path) -> "Job":
        recipe = Recipe(**json.loads((folder / RECIPE).read_text()))
        return cls(recipe, read_arrays(folder / WEIGHTS), **read_arrays(folder / ROWS))


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as arrays:
        return dict(arrays)


def write_done(folder: Path, share: float) -> None:
    draft = folder / f"{DONE}.new"
    draft.write_text(str(share))
    draft.replace(folder / DONE)


def read_done(folder: Path) -> float:
    return float((folder / DONE).read_text())
