"""Shortlist's own preset, just as a model with default settings serves it."""

from collections.abc import Sequence
from dataclasses import replace

from shortlist.classifiers import Classifier, Fitted, Settings, fit, make_policy, try_llm
from shortlist.classifiers.baselines.interface import Choice, Method
from shortlist.classifiers.baselines.training import Training
from shortlist.classifiers.llm import Ask
from shortlist.classifiers.presets.variants import Variant


def fit_arrays(training: Training) -> Fitted:
    return fit(
        training.texts,
        training.labels,
        Settings(seed=training.seed),
        encoder=training.encoders or training.encoder,
        progress=lambda stage, share: training.check(),
    )


class Auto(Method):
    classifier: Classifier

    def __init__(self, training: Training, variant: Variant) -> None:
        super().__init__(training, variant)
        self.fitted = training.fitted or fit_arrays(training)

    def learn(self, ask: Ask | None) -> None:
        """Run the trial on training rows, which decides whether the LLM is used at all."""
        settings, descriptions = Settings(seed=self.training.seed), self.training.descriptions
        answers = try_llm(self.fitted, settings, descriptions, ask) if ask else None
        policy = make_policy(self.fitted, settings, answers)
        self.classifier = Classifier(self.fitted, policy, descriptions)

    def choose(self, texts: Sequence[str]) -> list[Choice]:
        predictions = self.classifier.predict(texts)
        read, descriptions = self.fitted.read(texts), self.training.descriptions
        questions = self.classifier.asker.about_unsure(read, predictions, descriptions)
        return [
            Choice(question, prediction.label, shortlist=prediction.shortlist)
            for question, prediction in zip(questions, predictions, strict=True)
        ]

    def settle(self, texts: Sequence[str], choices: list[Choice], ask: Ask) -> list[Choice]:
        """The base probabilities can outvote the LLM."""
        settled = []
        for text, choice in zip(texts, choices, strict=True):
            if choice.question is None:
                settled.append(choice)
                continue
            (prediction,), (answer,) = self.classifier.predict([text]), ask([choice.question])
            label = self.classifier.settle(prediction, answer).label
            settled.append(replace(choice, label=label, overruled=True))
        return settled

    def facts(self) -> dict[str, object]:
        return {"llm": self.classifier.policy.report["llm"]["sentence"]}
