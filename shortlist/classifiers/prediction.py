"""One text's answer, and why it may need a person."""

from dataclasses import dataclass

REVIEW_REASONS = {
    "unsure": "The model is not sure enough to keep its promise on this row.",
    "uncertified": "The model could not certify its target accuracy, so it accepts no row.",
    "unfamiliar": "The text is unlike anything the model was trained on.",
    "several_labels": "Several labels are plausible, and no LLM chose between them.",
    "empty_shortlist": "No label is likely enough for the shortlist; this is the likeliest.",
    "llm_uncertified": "The LLM was asked, but answers like this one could not be certified.",
    "llm_invalid": "The LLM gave no valid label; this is the base classifier's.",
    "llm_deadline": "The LLM did not answer in time; this is the base classifier's label.",
    "llm_budget": "The run reached its limit of LLM calls, so the promise does not cover this row.",
    "failed": "This row could not be classified.",
}


@dataclass(frozen=True, slots=True)
class Prediction:
    label: str
    base_label: str
    confidence: float  # the probability of `label`, counting the LLM's vote where it is weighed
    probabilities: dict[str, float]  # the base classifier's top five, best first
    shortlist: list[str]  # best first
    decided_by: str  # base, llm or fallback
    review_reason: str  # a key of REVIEW_REASONS, or "" for an accepted row
    priority: float  # in the review queue, highest first
    novelty: float  # from 0, typical of the training rows, to 1, unlike any of them
    llm_gain: float | None  # for a row that waits for the LLM, how much it stands to gain
