"""The examples in a question about doubtful tags."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from shortlist.classifiers.llm.questions import Example
from shortlist.classifiers.tags.sets import join_tags, split_tags

LIKEST = 20  # so many rows of any tags follow each tag's own, to show texts that lack it


def tag_examples(
    examples: Iterable[Example], candidates: Sequence[str], count: int
) -> tuple[Example, ...]:
    """Enough to show each candidate on `count` texts, and as many without it. The likest first.

    An example shows none but the candidates, just as the reply may name no other.
    """
    shown: Counter[tuple[str, bool]] = Counter()
    kept: dict[str, Example] = {}
    for example in examples:
        tags = set(split_tags(example.label)).intersection(candidates)
        sides = [(tag, tag in tags) for tag in candidates]
        if example.text not in kept and any(shown[side] < count for side in sides):
            kept[example.text] = replace(example, label=join_tags(tags))
            shown.update(sides)
    return tuple(sorted(kept.values(), key=lambda example: -example.similarity))
