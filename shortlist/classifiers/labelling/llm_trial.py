"""Whether an LLM helps a labelling, going by its votes on texts that people have answered.

Each round is judged with the weights that the earlier rounds gave, so no text vouches for a weight
that it helped to fit.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from shortlist.classifiers.labelling.votes import Vote, fit_use
from shortlist.classifiers.results.comparing import Changes

FIRST_ANSWERS = 100
TRIAL_TEXTS, MOST_ROUNDS = 40, 5  # The texts are those of one round.
SIGNIFICANCE = 0.01  # of each round, so that a trial's come to 5% at most
LEAST_GAIN = 0.05  # a trial goes on only while the LLM gains this share of its texts
# Examples and shortlists get better, so there is a second trial after so many times the answers.
MOST_TRIALS, GROWTH = 2, 4


@dataclass(frozen=True)
class VoteTrial:
    verdict: Literal["open", "use", "do not use"] = "open"
    number: int = 1
    first_round: int = 0
    texts: int = 0
    # The guesses that the LLM put right, and those that it spoilt.
    fixed: int = 0
    broken: int = 0
    due_at: int | None = FIRST_ANSWERS  # the answers from which it wants another round, if ever

    def is_due(self, answers: int) -> bool:
        return self.due_at is not None and answers >= self.due_at

    def counted(self, votes: Mapping[int, Vote]) -> dict[int, Vote]:
        """The votes that the guesses may use."""
        return self._own(votes) if self.verdict == "use" else {}

    def after(
        self, latest: int, votes: Mapping[int, Vote], answers: Mapping[int, str | None]
    ) -> "VoteTrial":
        """The trial once the round `latest` is among the votes. A verdict to use the LLM stands."""
        if self.verdict == "use":
            return self
        trial = self if self.verdict == "open" else VoteTrial("open", self.number + 1, latest)
        own = trial._own(votes)
        use = fit_use({row: vote for row, vote in own.items() if vote.round < latest}, answers)
        fixed, broken = trial.fixed, trial.broken
        for row, vote in own.items():
            if vote.round == latest and row in answers and vote.is_valid:
                before, after = vote.guess, vote.weighed(vote.offered, use)[0]
                fixed += before != answers[row] == after
                broken += before == answers[row] != after
        trial = replace(trial, texts=len(own), fixed=fixed, broken=broken)
        if Changes(fixed, broken).luck <= SIGNIFICANCE:
            return replace(trial, verdict="use", due_at=None)
        if fixed - broken < LEAST_GAIN * len(own) or latest + 1 - trial.first_round == MOST_ROUNDS:
            again = (
                GROWTH * max(len(answers), FIRST_ANSWERS) if trial.number < MOST_TRIALS else None
            )
            return replace(trial, verdict="do not use", due_at=again)
        return trial

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "number": self.number,
            "first_round": self.first_round,
            "texts": self.texts,
            "fixed": self.fixed,
            "broken": self.broken,
            "due_at": self.due_at,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "VoteTrial":
        """Read a stored trial. `stored` is empty before the first round is judged."""
        keys = ("verdict", "number", "first_round", "texts", "fixed", "broken", "due_at")
        return cls(*(stored[key] for key in keys)) if stored else cls()

    def _own(self, votes: Mapping[int, Vote]) -> dict[int, Vote]:
        return {row: vote for row, vote in votes.items() if vote.round >= self.first_round}
