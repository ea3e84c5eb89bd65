"""Reading a labelling's sample as a model would, once there are answers to choose the way by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shortlist.classifiers.bases.encoder_trial import choose_encoder
from shortlist.classifiers.bases.excerpts import encode_excerpts, excerpts_of
from shortlist.classifiers.bases.reader_fitting import fit_reader
from shortlist.classifiers.data.tags import names_in
from shortlist.classifiers.data.truths import truths_of
from shortlist.classifiers.encoders.candidates import Encoders
from shortlist.classifiers.labelling.neighbourhood import Neighbourhood
from shortlist.classifiers.reporting.progress import Progress

# The way of reading is chosen anew at each of these numbers of answers.
TRIALS_AT = (80, 250, 700)


@dataclass(frozen=True)
class Reading:
    encoder: str = ""
    reads: str = "opening"


def trials_due(answers: int) -> int:
    return sum(answers >= each for each in TRIALS_AT)


def reread(
    texts: Sequence[str],
    answers: Mapping[int, str | None],
    encoders: Encoders,
    before: Reading,
    progress: Progress,
) -> tuple[Reading, Neighbourhood | None]:
    """Try the encoders and the ways to read a long text, by the trial that training holds.

    `answers` must leave out the checks, which would else be read in the light of their own labels.
    Give the best, and the sample as it is then read, unless that is as it was `before`.
    """
    said = {row: label for row, label in sorted(answers.items()) if label}
    if len(set(said.values())) < 2 or not encoders.names:
        return before, None
    truths = truths_of([*said.values()], names_in([*said.values()]))
    groups, trying = np.arange(len(said)), progress.step(0, 0.2, "Choosing how to read the texts")
    fit = fit_reader([texts[row] for row in said], truths, groups, trying.step(0, 0.5))
    choice = choose_encoder(
        encoders, fit, truths, groups, texts, trying.step(0.5, 1), from_names=True
    )
    if choice.encoder is None:
        return before, None
    # Passages are found better as the answers grow, so those are always read again.
    if (best := Reading(choice.encoder.name, choice.reads)) == before and best.reads == "opening":
        return before, None
    reader = replace(fit.reader, encodes=choice.reads, overlong_from=None)
    excerpts, encoder = reader.excerpts(texts), choice.encoder.encoder
    # The answered texts keep the passages that were found without knowing their labels.
    for row, excerpt in zip(said, excerpts_of(fit.views, choice.reads), strict=True):
        excerpts[row] = excerpt
    layers = encode_excerpts(
        choice.encoder, excerpts, progress.step(0.2, 0.9, "Encoding the texts")
    )
    return best, Neighbourhood.of_excerpts(excerpts, encoder, layers, progress.step(0.9, 1))
