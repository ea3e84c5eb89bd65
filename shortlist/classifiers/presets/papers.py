"""The presets that follow the CICLe and Meta-Sel papers. docs/papers.md describes them."""

from dataclasses import replace
from typing import TYPE_CHECKING

from shortlist.classifiers.presets.preset import Preset

if TYPE_CHECKING:
    from shortlist.classifiers.bases.fitting import BaseFit, Lesson
    from shortlist.classifiers.encoders.candidates import Encoders
    from shortlist.classifiers.labelled import Labelled
    from shortlist.classifiers.progress import Progress
    from shortlist.classifiers.promise.split import Split

PAPERS_COVERAGE = 0.95


class Paper(Preset):
    def split(self, labelled: "Labelled", seed: int) -> "Split":
        from shortlist.classifiers.promise.split import split_by_label

        return split_by_label(labelled, seed)

    def fit_base(self, lesson: "Lesson", encoders: "Encoders", progress: "Progress") -> "BaseFit":
        from shortlist.classifiers.bases.paper import fit_paper_base

        return fit_paper_base(lesson, progress)


CICLE = Paper(
    name="cicle",
    default_llm_policy="always",
    cleans=False,
    uses_encoder=False,
    promises=False,
    default_coverage=PAPERS_COVERAGE,
    asks_from_shortlist=True,
    example_count=2,
    uses_meta_sel=False,
    stop_words=None,
    prompt_style="cicle",
)
META_SEL = replace(
    CICLE,
    name="meta-sel",
    asks_from_shortlist=False,
    example_count=5,
    uses_meta_sel=True,
    stop_words="english",
    prompt_style="meta-sel",
)
