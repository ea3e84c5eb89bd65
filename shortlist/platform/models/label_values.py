"""What is said of a text in a field: one label, or a set of tags.

Annotations hold ids. Models and predictions hold one string of names, so that equal strings mean
the same answer in either kind of field. People and programs only ever see names and lists.
"""

from collections.abc import Mapping

from shortlist.classifiers import is_tags, join_tags, split_tags

# A label's id or the ids of some tags. None says that no label fits, or that nothing was said.
Ids = int | list[int] | None
Names = str | list[str] | None


def named(ids: Ids, names: Mapping[int, str]) -> str:
    """Give the name of a label or the string of some tags, or "" for None."""
    if isinstance(ids, list):
        return join_tags({names[pk] for pk in ids})
    return "" if ids is None else names[ids]


def renamed(value: str, names: Mapping[str, str]) -> str:
    if is_tags(value):
        return join_tags({names[tag] for tag in split_tags(value)})
    return value and names[value]


def each_id(ids: Ids) -> list[int]:
    return ids if isinstance(ids, list) else [] if ids is None else [ids]


def shown(value: str) -> str | list[str]:
    """Give a label, or a list of tags, as programs see it."""
    return split_tags(value) if is_tags(value) else value


def in_words(value: str) -> str:
    """Give a label or some tags as people read them."""
    return (", ".join(split_tags(value)) or "No tags") if is_tags(value) else value
