"""All in which one way of training and answering differs from another."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shortlist.classifiers.bases.fitting import BaseFit, Lesson
    from shortlist.classifiers.encoders.candidates import Encoders
    from shortlist.classifiers.labelled import Labelled
    from shortlist.classifiers.progress import Progress
    from shortlist.classifiers.promise.split import Split


@dataclass(frozen=True, kw_only=True)
class Preset(ABC):
    """Its methods import what they need when called, as scikit-learn is slow to load."""

    name: str
    default_llm_policy: str
    cleans: bool  # whether it reads a text without its markup, quoted replies and signature
    uses_encoder: bool
    # Whether its held-out rows certify an accuracy. If not, they calibrate its shortlists.
    promises: bool
    default_coverage: float | None  # None: chosen from the data
    # Whether the LLM picks from a text's shortlist. If not, it gets every text and every label.
    asks_from_shortlist: bool
    example_count: int  # for each label of the shortlist; without one, in all
    uses_meta_sel: bool  # to choose examples. If not, they are the nearest by TF-IDF
    stop_words: str | None  # left out when choosing examples
    prompt_style: str

    @abstractmethod
    def split(self, labelled: "Labelled", seed: int) -> "Split": ...

    @abstractmethod
    def fit_base(
        self, lesson: "Lesson", encoders: "Encoders", progress: "Progress"
    ) -> "BaseFit": ...
