"""A trained model in use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

from shortlist.classifiers.llm import Answer, Example, Question
from shortlist.classifiers.llm.weighing import LLMUse
from shortlist.classifiers.model.answering import Link, predict_fields
from shortlist.classifiers.model.asking import Asker
from shortlist.classifiers.model.explaining import Explanation, explain
from shortlist.classifiers.model.fitted import Fitted
from shortlist.classifiers.model.policy import Policy
from shortlist.classifiers.reporting.reports import DriftReport
from shortlist.classifiers.results.drift import measure_drift
from shortlist.classifiers.scores.prediction import Prediction


@dataclass(frozen=True, eq=False)
class Classifier:
    """A fitted model with its policy, safe to share between threads.

    A text's answer does not depend on the texts beside it.
    """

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
        return predict_fields([self], texts)[0]

    def questions(self, texts: Sequence[str], predictions: Sequence[Prediction]) -> list[Question]:
        shortlists = [prediction.shortlist for prediction in predictions]
        return self.asker.questions(self.fitted.read(texts), shortlists, self.descriptions)

    def settle(self, prediction: Prediction, answer: Answer, rationed: bool = False) -> Prediction:
        return self.policy.settle(prediction, answer, rationed)

    @cached_property
    def link(self) -> Link:
        if (nesting := self.fitted.nesting) is None:
            return Link(None, {})
        measured = self.policy.report.get("by_label")
        rows = {each["label"]: each["rows"] for each in measured["labels"]} if measured else {}
        pairs = {
            above: sorted(compress(self.fitted.labels, possible), key=lambda x: -rows.get(x, 0))
            for above, possible in zip(nesting.parent_labels, nesting.possible, strict=True)
        }
        return Link(nesting.parent, pairs)

    def similar(self, text: str, k: int) -> list[Example]:
        return self.fitted.similar(text, k)

    def explain(self, text: str, label: str) -> Explanation:
        return explain(self.fitted, text, label)

    def drift(self, predictions: Sequence[Prediction]) -> DriftReport:
        """Compare a random sample of a run with the rows that the model was calibrated on."""
        evidence = self.fitted.reference
        reference = self.policy.decide(evidence.scores[evidence.as_rows()], self.fitted.labels)
        return measure_drift(reference, predictions, self.policy.promised_accuracy is not None)
