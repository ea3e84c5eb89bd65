"""A model of one or several fields, at work in a caller's own process."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any, cast

import numpy as np

from shortlist.classifiers import Classifier, Encoder, Fitted, Policy, Prediction, answer_fields
from shortlist.classifiers.llm import LLM, Answer, Question
from shortlist.classifiers.model import download
from shortlist.classifiers.model.fitted import score_fields
from shortlist.classifiers.policies.certification import unaided_policy, unaided_promise
from shortlist.classifiers.reporting.reports import PromiseReport
from shortlist.library import encoders
from shortlist.library.llm import asking

NOT_ASKED = "llm_not_asked"


@dataclass(frozen=True, eq=False)
class Model:
    """A model with an entry for each field in both lists. Its pickle holds a download's bytes."""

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
        """The LLM that a field asks, if it asks one."""
        stored = self.parts[place].llm
        return LLM.from_json(stored) if stored and self.classifiers[place].policy.uses_llm else None

    def probabilities(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Each field's base probabilities, shaped (texts, the model's labels)."""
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
        """Each field's predictions. Unless it `asks`, it accepts only what needs no LLM."""

        def consult(place: int, _: list[int], questions: Iterator[Question]) -> list[Answer] | None:
            if not (asks and (llm := self.llm_of(place))):
                return None
            with asking(llm, llm_server) as ask:
                return [ask([question])[0] for question in questions]

        alone = [replace(each, policy=unaided_policy(each.policy)) for each in self.classifiers]
        return [
            [x if x.llm_gain is None else replace(x, review_reason=NOT_ASKED) for x in predictions]
            for predictions in answer_fields(self.classifiers if asks else alone, texts, consult)
        ]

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


def _model_file(classifier: Classifier) -> IO[bytes]:
    file = io.BytesIO()
    classifier.fitted.save(file)
    file.seek(0)
    return file


def _unpickled(stored: bytes, encoder_server: str | None) -> Model:
    return Model.read(io.BytesIO(stored), encoders.finder(None, encoder_server), encoder_server)
