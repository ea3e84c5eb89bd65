"""How a policy uses the LLM: where it is asked, with which prompt, and what its answer weighs."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shortlist.classifiers.llm.asking import Prompting
from shortlist.classifiers.llm.questions import Answer
from shortlist.classifiers.llm.weighing import Weights


@dataclass(frozen=True)
class LLMUse:
    ask_below: float | None = None  # the base confidence under which it is asked; None: at any
    by_vote: Weights | None = None  # None: its label wins
    by_chances: Weights | None = None  # for an answer that comes with probabilities
    prompting: Prompting = field(default_factory=Prompting)

    def wanted_at(self, confidence: np.ndarray) -> np.ndarray:
        if self.ask_below is None:
            return np.ones(len(confidence), dtype=bool)
        return confidence < self.ask_below

    def weights_for(self, answer: Answer) -> Weights | None:
        return self.by_chances if answer.chances and self.by_chances else self.by_vote

    def to_json(self) -> dict[str, Any]:
        by_vote, by_chances = (
            each and {"vote": each.vote, "chances": each.chances, "unlisted": each.unlisted}
            for each in (self.by_vote, self.by_chances)
        )
        return {
            "ask_below": self.ask_below,
            "by_vote": by_vote,
            "by_chances": by_chances,
            "prompt": {
                "examples": self.prompting.examples,
                "describes": self.prompting.describes,
                "by_name": self.prompting.by_name,
                "wants_chances": self.prompting.wants_chances,
            },
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "LLMUse":
        by_vote, by_chances = (
            each and Weights(each["vote"], each["chances"], each["unlisted"])
            for each in (stored["by_vote"], stored["by_chances"])
        )
        keys = ("examples", "describes", "by_name", "wants_chances")
        prompting = Prompting(*(stored["prompt"][key] for key in keys))
        return cls(stored["ask_below"], by_vote, by_chances, prompting)
