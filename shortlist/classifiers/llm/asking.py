"""What each preset asks the LLM about a text."""

from collections.abc import Mapping, Sequence

from shortlist.classifiers.fitted import Fitted
from shortlist.classifiers.llm import Example, Question
from shortlist.classifiers.prediction import Prediction
from shortlist.classifiers.texts import cut, read_alike

META_SEL_EXAMPLES = 5
EXAMPLES_PER_LABEL = 2


def build_questions(
    fitted: Fitted,
    texts: Sequence[str],
    predictions: Sequence[Prediction],
    descriptions: Mapping[str, str],
) -> list[Question]:
    if not texts:
        return []
    texts = [cut(text) for text in texts]
    whole_pool = fitted.preset == "meta-sel"
    candidates = [fitted.labels if whole_pool else each.shortlist for each in predictions]
    count = META_SEL_EXAMPLES if whole_pool else EXAMPLES_PER_LABEL
    # One to spare, because a text is never shown as its own example.
    found = fitted.examples(texts, candidates, count + 1)
    questions = []
    for text, labels, examples in zip(texts, candidates, found, strict=True):
        others = [example for example in examples if not read_alike(example.text, text)]
        questions.append(
            Question(
                text=text,
                candidates=tuple(labels),
                examples=tuple(others[:count]) if whole_pool else _first_per_label(others, count),
                style="meta-sel" if whole_pool else "cicle",
                descriptions={name: descriptions[name] for name in labels if name in descriptions},
            )
        )
    return questions


def _first_per_label(examples: list[Example], count: int) -> tuple[Example, ...]:
    """`examples` are grouped by label."""
    return tuple(
        example
        for place, example in enumerate(examples)
        if place < count or examples[place - count].label != example.label
    )
