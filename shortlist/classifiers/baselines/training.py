"""The training rows of one size and seed, and what several methods would each fit on them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from shortlist.classifiers.bases.fitting import Lesson
from shortlist.classifiers.bases.paper import PaperBase
from shortlist.classifiers.data.labelled import Labelled
from shortlist.classifiers.encoders import Encoder
from shortlist.classifiers.encoders.candidates import Encoders
from shortlist.classifiers.model.fitted import Fitted
from shortlist.classifiers.presets.preset import CICLE, META_SEL
from shortlist.classifiers.promise.split import HeldOutSplit
from shortlist.classifiers.reporting.progress import Progress
from shortlist.classifiers.scores.scores import score_in_blocks
from shortlist.classifiers.selectors import Pool
from shortlist.classifiers.training.teaching import as_in_the_files, lesson_of


@dataclass(frozen=True, eq=False)
class Training:
    texts: list[str]
    labels: list[str]
    seed: int = 42
    descriptions: Mapping[str, str] = field(default_factory=dict)
    encoder: Encoder | None = None
    encoders: Encoders | None = None  # for `auto` to choose among, instead of taking `encoder`
    fitted: Fitted | None = None  # the arrays of `auto`, if they were fitted elsewhere
    check: Callable[[], None] = lambda: None  # called during slow work; may raise to cancel

    @cached_property
    def pool(self) -> Pool:
        """The pool that Meta-Sel and its baselines share: every row, without English stop words."""
        return Pool.fit(self.texts, self.labels, stop_words=META_SEL.stop_words)

    @cached_property
    def labelled(self) -> Labelled:
        return Labelled.gather(self.texts, self.labels)

    @cached_property
    def split(self) -> HeldOutSplit:
        """CICLe's split: four fifths to fit, and a fifth to calibrate."""
        return CICLE.split(self.labelled, self.seed)

    @cached_property
    def lesson(self) -> Lesson:
        fitted = np.flatnonzero(~self.split.held_out)
        return lesson_of(list(as_in_the_files(self.labelled, self.split.groups, fitted).values()))

    @cached_property
    def cicle_pool(self) -> Pool:
        labels = [self.lesson.labels[truth] for truth in self.lesson.truths]
        return Pool.fit(self.lesson.texts, labels, stop_words=CICLE.stop_words)

    @cached_property
    def base(self) -> PaperBase:
        return PaperBase.fit(self.lesson.texts, self.lesson.truths, len(self.lesson.labels))

    @cached_property
    def calibration(self) -> tuple[np.ndarray, np.ndarray]:
        """The held-out texts' probabilities, and their labels' positions in `lesson.labels`."""
        labelled, labels = self.labelled, self.lesson.labels
        held_out = np.flatnonzero(self.split.held_out)
        texts = [labelled.texts[text] for text in held_out]
        scores = score_in_blocks(self.base.score, texts, len(labels), Progress())
        return scores.probabilities, labelled.positions_in(labels)[labelled.commonest[held_out]]
