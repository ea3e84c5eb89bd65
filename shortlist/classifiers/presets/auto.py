"""Shortlist's own preset."""

from typing import TYPE_CHECKING

from shortlist.classifiers.presets.preset import Preset

if TYPE_CHECKING:
    from shortlist.classifiers.bases.fitting import BaseFit, Lesson
    from shortlist.classifiers.encoders.candidates import Encoders
    from shortlist.classifiers.labelled import Labelled
    from shortlist.classifiers.progress import Progress
    from shortlist.classifiers.promise.split import Split


class Auto(Preset):
    def split(self, labelled: "Labelled", seed: int) -> "Split":
        from shortlist.classifiers.promise.split import split_by_hash

        return split_by_hash(labelled, seed)

    def fit_base(self, lesson: "Lesson", encoders: "Encoders", progress: "Progress") -> "BaseFit":
        from shortlist.classifiers.bases.tuning import fit_blend

        return fit_blend(lesson, encoders, progress)


AUTO = Auto(
    name="auto",
    default_llm_policy="auto",
    cleans=True,
    uses_encoder=True,
    promises=True,
    default_coverage=None,
    asks_from_shortlist=True,
    example_count=2,
    uses_meta_sel=True,
    stop_words="english",
    prompt_style="cicle",
)
