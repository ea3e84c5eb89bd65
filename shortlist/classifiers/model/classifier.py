"""A trained model in use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

from shortlist.classifiers.llm import Answer, Example, Question
from shortlist.classifiers.llm.weighing import LLMUse
from shortlist.classifiers.model.asking import Asker
from shortlist.classifiers.model.explaining import Explanation, explain
from shortlist.classifiers.model.fitted import Fitted
from shortlist.classifiers.model.policy import Policy
from shortlist.classifiers.reporting.reports import DriftReport
from shortlist.classifiers.results.drift import measure_drift
from shortlist.classifiers.scores.prediction import Prediction

ROWS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Classifier:
    """Safe to share between threads. A text's answer does not depend on the texts beside it."""

    fitted: Fitted
    policy: Policy
    descriptions: Mapping[str, str] = field(default_factory=dict)

    @property
    def asker(self) -> Asker:
        return self.fitted.asker((self.policy.llm or LLMUse()).prompting)

    def predict(self, texts: Sequence[str]) -> list[Prediction]:
        """Base predictions. One whose `llm_gain` is not None waits for `settle`."""
        if not self.fitted.stands_alone:
            raise ValueError("This field is answered together with others. Use predict_fields.")
        predictions = []
        for start in range(0, len(texts), ROWS_AT_ONCE):
            read = self.fitted.read(texts[start : start + ROWS_AT_ONCE])
            scores = self.fitted.as_served(read, self.fitted.base.score(read))
            predictions += self.policy.decide(scores, self.fitted.labels)
        return predictions

    def questions(self, texts: Sequence[str], predictions: Sequence[Prediction]) -> list[Question]:
        shortlists = [prediction.shortlist for prediction in predictions]
        return self.asker.questions(self.fitted.read(texts), shortlists, self.descriptions)

    def settle(self, prediction: Prediction, answer: Answer, rationed: bool = False) -> Prediction:
        return self.policy.settle(prediction, answer, rationed)

    def children_of(self, parent_label: str) -> list[str]:
        """The labels that can occur under one of the field above. Any, if that one is unknown."""
        nesting, labels = self.fitted.nesting, self.fitted.labels
        if nesting is None or parent_label not in nesting.parent_labels:
            return labels
        return [*compress(labels, nesting.possible[nesting.parent_labels.index(parent_label)])]

    def commonest_under(self, parent_label: str) -> list[str]:
        """The same labels, the commonest first."""
        measured = self.policy.report.get("by_label")
        rows = {each["label"]: each["rows"] for each in measured["labels"]} if measured else {}
        return sorted(self.children_of(parent_label), key=lambda name: -rows.get(name, 0))

    def similar(self, text: str, k: int) -> list[Example]:
        return self.fitted.similar(text, k)

    def explain(self, text: str, label: str) -> Explanation:
        return explain(self.fitted, text, label)

    def drift(self, predictions: Sequence[Prediction]) -> DriftReport:
        """Compare a random sample of a run with the rows that the model was calibrated on."""
        evidence = self.fitted.reference
        reference = self.policy.decide(evidence.scores[evidence.as_rows()], self.fitted.labels)
        return measure_drift(reference, predictions, self.policy.promised_accuracy is not None)
