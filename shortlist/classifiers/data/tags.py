"""A set of tags as one string, so that it goes wherever a label does.

Every tag stands between two separators. So equal strings are equal sets, and a set has a tag if it
contains `join_tags([tag])`. The separator is white space, with which no label's name begins.
"""

from collections.abc import Iterable

SEPARATOR, ESCAPE = "\x1f", "\x1e"
NO_TAGS = "No tags"  # for people


def join_tags(tags: Iterable[str]) -> str:
    """A set of tags as one string. It is never empty, as "" stands for an unlabelled text."""
    escaped = (
        tag.replace(ESCAPE, ESCAPE + "0").replace(SEPARATOR, ESCAPE + "1")
        for tag in sorted(set(tags))
    )
    return SEPARATOR + "".join(tag + SEPARATOR for tag in escaped)


def split_tags(label: str) -> list[str]:
    """A set's tags in order of name. A plain label gives itself, and "" gives nothing."""
    if not is_tags(label):
        return [label] if label else []
    return [
        tag.replace(ESCAPE + "1", SEPARATOR).replace(ESCAPE + "0", ESCAPE)
        for tag in label.split(SEPARATOR)[1:-1]
    ]


def names_in(labels: Iterable[str]) -> list[str]:
    """The single tags of sets, or the plain labels themselves. Distinct and sorted."""
    return sorted({name for x in set(labels) for name in (split_tags(x) if is_tags(x) else [x])})


def is_tags(label: str) -> bool:
    return label.startswith(SEPARATOR)
