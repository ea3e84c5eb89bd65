"""A model of one or several fields, at work in a caller's own process."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any, cast

import numpy as np

from shortlist.classifiers import Classifier, Encoder, Fitted, Policy, Prediction
from shortlist.classifiers.llm import LLM
from shortlist.classifiers.model import download
from shortlist.classifiers.model.classifier import ROWS_AT_ONCE
from shortlist.classifiers.policies.certification import unaided_policy, unaided_promise
from shortlist.classifiers.reporting.reports import PromiseReport
from shortlist.classifiers.training.fields import predict_fields, score_fields
from shortlist.library import encoders
from shortlist.library.llm import asking

NOT_ASKED = "llm_not_asked"


@dataclass(frozen=True, eq=False)
class Model:
    """Both lists have an entry for each field. Its pickle holds the bytes of a download."""

    parts: list[download.Part]
    classifiers: list[Classifier]
    encoder_server: str | None  # for an `ollama:` encoder

    @classmethod
    def read(
        cls, file: IO[bytes], find_encoder: Callable[[str], Encoder], encoder_server: str | None
    ) -> "Model":
        parts, classifiers = [], []
        for part, stored in download.read(file):
            fitted = Fitted.load(io.BytesIO(stored), find_encoder)
            parts.append(part)
            classifiers.append(Classifier(fitted, Policy.from_json(part.policy), part.descriptions))
        return cls(parts, classifiers, encoder_server)

    def __reduce__(self) -> tuple[Any, ...]:
        file = io.BytesIO()
        download.write(file, zip(self.parts, map(_model_file, self.classifiers), strict=True))
        return _unpickled, (file.getvalue(), self.encoder_server)

    def llm_of(self, place: int) -> LLM | None:
        """The one that a field asks, if it does."""
        stored = self.parts[place].llm
        return LLM.from_json(stored) if stored and self.classifiers[place].policy.uses_llm else None

    def probabilities(self, texts: Sequence[str]) -> list[np.ndarray]:
        """For each field, shaped (texts, the model's labels)."""
        fits = [classifier.fitted for classifier in self.classifiers]
        tables = [np.empty((len(texts), len(fitted.labels))) for fitted in fits]
        start = 0
        for block in score_fields(fits, texts):
            for table, scores in zip(tables, block, strict=True):
                table[start : start + len(scores)] = scores.probabilities
            start += len(block[0])
        return tables

    def predict(
        self, texts: Sequence[str], *, asks: bool, llm_server: str | None
    ) -> list[list[Prediction]]:
        """For each field. Unless it `asks`, it accepts only what was tested without the LLM."""
        alone = [replace(each, policy=unaided_policy(each.policy)) for each in self.classifiers]
        by_field = predict_fields(self.classifiers if asks else alone, texts)
        for place in self._downward(None):
            predictions = by_field[place]
            rows = [row for row, each in enumerate(predictions) if each.llm_gain is not None]
            if not (asks and rows and (llm := self.llm_of(place))):
                for row in rows:
                    predictions[row] = replace(predictions[row], review_reason=NOT_ASKED)
                continue
            classifier = self.classifiers[place]
            with asking(llm, llm_server) as ask:
                for start in range(0, len(rows), ROWS_AT_ONCE):
                    block = rows[start : start + ROWS_AT_ONCE]
                    bases = [predictions[row] for row in block]
                    answers = ask(classifier.questions([texts[row] for row in block], bases))
                    for row, base, answer in zip(block, bases, answers, strict=True):
                        predictions[row] = classifier.settle(base, answer)
                        if predictions[row].label != base.label:
                            self._move_under(place, row, by_field)
        return by_field

    def promise(self, place: int, *, asks: bool) -> PromiseReport:
        promise = cast(PromiseReport, self.parts[place].report["promise"])
        if asks or not self.llm_of(place):
            return promise
        classifier = self.classifiers[place]
        policy, target = unaided_policy(classifier.policy), promise["target_accuracy"]
        if target and (policy.promised_accuracy or not policy.uses_llm):
            promise = unaided_promise(classifier.fitted, policy, target)
        return promise | {"sentence": f"{promise['sentence']} {self.without_llm(place)}"}

    def without_llm(self, place: int) -> str:
        if not unaided_policy(self.classifiers[place].policy).uses_llm:
            return "The LLM is not asked here, so the model answers as if it had none."
        share = self.parts[place].report["llm"]["asked_share"]
        return (
            f"The LLM is not asked here, so the rows that would go to it, about {share:.0%}, keep "
            "the base classifier's label and need review."
        )

    def _children(self, parent: int | None) -> list[int]:
        return [at for at, each in enumerate(self.classifiers) if each.fitted.parent == parent]

    def _downward(self, parent: int | None) -> Iterator[int]:
        for place in self._children(parent):
            yield place
            yield from self._downward(place)

    def _move_under(self, upper: int, row: int, by_field: list[list[Prediction]]) -> None:
        """Once the LLM has changed a label, each field under it gets one that fits, for review."""
        for lower in self._children(upper):
            if possible := self.classifiers[lower].commonest_under(by_field[upper][row].label):
                by_field[lower][row] = Prediction.moved_to(possible)
                self._move_under(lower, row, by_field)


def _model_file(classifier: Classifier) -> IO[bytes]:
    file = io.BytesIO()
    classifier.fitted.save(file)
    file.seek(0)
    return file


def _unpickled(stored: bytes, encoder_server: str | None) -> Model:
    return Model.read(io.BytesIO(stored), encoders.finder(None, encoder_server), encoder_server)
