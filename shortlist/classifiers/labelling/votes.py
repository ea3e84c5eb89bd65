"""What an LLM said of single texts, and how much that weighs beside a guess."""

from collections.abc import Mapping
from dataclasses import dataclass

from shortlist.classifiers.llm import Answer, weighing
from shortlist.classifiers.llm.weighing import FIRST_BY_CHANCES, FIRST_BY_VOTE, Case, LLMUse
from shortlist.classifiers.scores.prediction import Prediction


@dataclass(frozen=True)
class Vote:
    # The labels that it chose among, best first, as they were guessed without this text's answer.
    offered: dict[str, float]
    answer: Answer
    round: int  # in which it was asked, from 0

    @property
    def guess(self) -> str:
        return next(iter(self.offered))

    @property
    def is_valid(self) -> bool:
        return self.answer.label in self.offered

    def weighed(self, guessed: dict[str, float], use: LLMUse) -> tuple[str, float]:
        """The likeliest label and its probability. `guessed` must not have learnt this vote."""
        weights = use.weights_for(self.answer) or FIRST_BY_VOTE
        return weighing.weigh(self.beside(guessed), self.answer, weights)

    def beside(self, guessed: dict[str, float]) -> Prediction:
        label, confidence = next(iter(guessed.items()))
        return Prediction(
            label=label,
            base_label=label,
            confidence=confidence,
            probabilities=guessed,
            shortlist=list(self.offered),
            decided_by="base",
            review_reason="unsure",
            priority=0.0,
            novelty=0.0,
            llm_gain=None,
        )


def fit_use(votes: Mapping[int, Vote], answers: Mapping[int, str | None]) -> LLMUse:
    """The weights that the votes deserve, going by the texts that people have answered too."""
    cases = [
        Case(vote.beside(vote.offered), vote.answer, answers[row])
        for row, vote in sorted(votes.items())
        if row in answers and vote.is_valid
    ]
    rated = [case for case in cases if case.answer.chances]
    return LLMUse(
        by_vote=weighing.fit_weights(cases, FIRST_BY_VOTE),
        by_chances=weighing.fit_weights(rated, FIRST_BY_CHANCES) if rated or not cases else None,
    )
