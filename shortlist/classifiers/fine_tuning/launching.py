"""From labelled texts to the trainer's job, and from its result to an encoder."""

import logging
import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shortlist import scratch
from shortlist.classifiers.data.sampling import rank_within
from shortlist.classifiers.encoders import Encoder
from shortlist.classifiers.encoders.transformer import TransformerEncoder
from shortlist.classifiers.encoders.tuned import with_weights
from shortlist.classifiers.fine_tuning import recipe
from shortlist.classifiers.fine_tuning.children import ChildFailed, run_child
from shortlist.classifiers.fine_tuning.pytorch import python_with_torch
from shortlist.classifiers.fine_tuning.trainer.job import (
    ON_GPU,
    TUNED,
    Job,
    Recipe,
    read_arrays,
    read_done,
)
from shortlist.classifiers.reporting.errors import CannotFineTune
from shortlist.classifiers.reporting.progress import Progress

logger = logging.getLogger(__name__)

STAGE = "Fine-tuning the encoder"
LOW_PRIORITY = ["nice"]
ENVIRONMENT = {
    # A thread that spins while it waits may take the core of the thread that it waits for.
    "OMP_WAIT_POLICY": "PASSIVE",
    # Otherwise glibc gives the gradients' memory back after every step, and faults it in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
}


def fine_tune(
    encoder: Encoder, texts: Sequence[str], targets: np.ndarray, progress: Progress, *, seed: int
) -> Encoder:
    """Train a copy of the encoder on labelled texts.

    `targets` has the position of each text's label, or for each text a 0 or 1 for every tag.

    The result has seen these texts, so only other texts can tell how good it is.
    """
    if not isinstance(encoder, TransformerEncoder):
        raise CannotFineTune(
            f"The encoder {encoder.name} cannot be fine-tuned. That takes an encoder of the BERT "
            "family with its weights in model.safetensors, not an ONNX file or an Ollama model."
        )
    try:
        python = python_with_torch(progress)
        training = progress.step(0, 1, STAGE)
        weights = _train(python, make_job(encoder, texts, targets, training, seed), training)
    except (ChildFailed, OSError) as error:
        raise CannotFineTune(f"Fine-tuning stopped before it was done ({error}).") from error
    training(1)
    return with_weights(encoder, weights)


def make_job(
    encoder: TransformerEncoder,
    texts: Sequence[str],
    targets: np.ndarray,
    progress: Progress,
    seed: int,
) -> Job:
    rows, ids = _read(encoder, texts, _labels_in_turn(targets, seed), progress)
    if (targets[rows] == targets[rows[:1]]).all():
        raise CannotFineTune("Fine-tuning needs texts with different labels.")
    network, counts = encoder.network, np.array([len(each) for each in ids])
    used, renumbered = np.unique(np.concatenate(ids), return_inverse=True)
    weights = {**network.weights, "words": network.weights["words"][used]}
    size = len(rows), int(counts.sum())
    batch_rows = recipe.batch_rows(*size)
    return Job(
        Recipe(
            layers=network.layers,
            middle=network.middle,
            heads=network.heads,
            activation=network.activation,
            epsilon=network.epsilon,
            pools_first_token=encoder.description.pooling.modes[0] == "cls",
            frozen_layers=recipe.frozen_layers(network.layers),
            labels=targets.shape[1] if targets.ndim == 2 else int(targets.max()) + 1,
            steps=math.ceil(recipe.epochs(*size) * math.ceil(len(rows) / batch_rows)),
            batch_rows=batch_rows,
            learning_rate=recipe.learning_rate(network.width),
            seed=seed,
        ),
        {name: np.asarray(array, np.float32) for name, array in weights.items()},
        renumbered,
        counts,
        targets[rows].astype(bool if targets.ndim == 2 else np.int64),
    )


def _labels_in_turn(targets: np.ndarray, seed: int) -> np.ndarray:
    """A row of each label, then another of each, and so on. A row counts for its rarest tag."""
    kinds = targets
    if targets.ndim == 2:
        tags = targets.astype(bool)[:, np.argsort(targets.sum(axis=0), kind="stable")]
        kinds = np.where(tags.any(axis=1), tags.argmax(axis=1), -1)
    shuffled = np.random.default_rng(seed).permutation(len(targets))
    return shuffled[np.argsort(rank_within(kinds[shuffled]), kind="stable")]


def _read(
    encoder: TransformerEncoder, texts: Sequence[str], order: np.ndarray, progress: Progress
) -> tuple[list[int], list[np.ndarray]]:
    """As many rows as can be trained on, and their tokens."""
    rows, ids, room = [], [], recipe.TOTAL_TOKENS
    for row in order[: recipe.MOST_ROWS].tolist():
        if tokens := encoder.tokens.of(texts[row]):
            del tokens[recipe.TEXT_TOKENS - 1 : -1]  # The closing mark stays.
            if (room := room - len(tokens)) < 0:
                break
            rows.append(row)
            ids.append(np.array(tokens))
        if len(rows) % 200 == 0:
            progress(0)
    return rows, ids


def _train(python: list[str], job: Job, progress: Progress) -> dict[str, np.ndarray]:
    """Run the trainer and return its weights, on the processor if the GPU fails.

    PyTorch also offers a GPU that is full or that its build lacks, and only training shows it.

    Such a failure can come at any step and can kill the trainer, so a new one starts over.
    """
    with scratch.folder() as folder:
        job.write(folder)
        try:
            _run_trainer(python, folder, progress, {})
        except ChildFailed as error:
            if not (folder / ON_GPU).exists():
                raise
            logger.warning("Fine-tuning failed on the GPU (%s), so the processor does it.", error)
            _run_trainer(python, folder, progress, {"CUDA_VISIBLE_DEVICES": ""})
        return read_arrays(folder / TUNED)


def _run_trainer(
    python: list[str], folder: Path, progress: Progress, variables: dict[str, str]
) -> None:
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(recipe.threads()))
    run_child(
        [*LOW_PRIORITY, *python, "-m", "trainer", folder],
        lambda: progress(read_done(folder)),
        folder=Path(__file__).parent,
        environment=os.environ | ENVIRONMENT | threads | variables,
    )
