"""Which of a project's fields a file's label columns belong to."""

from collections.abc import Sequence

from shortlist.classifiers.data.spelling import label_key
from shortlist.platform.datasets.intake.options import KnownField


def places_of(named: Sequence[str], known: Sequence[KnownField]) -> list[int | None]:
    """For the field that each column names, its place in `known`. None is used twice.

    A run's export gives the project's first field no name. The one column of a file belongs to the
    one field of a project, whatever their names.
    """
    if len(named) == len(known) == 1:
        return [0]
    found: dict[str, int] = {}
    for is_former in (False, True):
        for place, field in enumerate(known):
            keys = set(map(label_key, field.names[1:] if is_former else field.names[:1]))
            fitting = (x for x in named if x not in found and label_key(x) in keys)
            if place not in found.values() and (name := next(fitting, None)):
                found[name] = place
    if known and 0 not in found.values():
        found[""] = 0
    return [found.pop(name, None) for name in named]


def columns_of(offered: Sequence[str], known: Sequence[KnownField]) -> list[str]:
    """Those that are named for a field, in the order of the fields."""
    by_key = {label_key(name): name for name in reversed(offered)}
    found = (
        next((by_key[key] for key in map(label_key, field.names) if key in by_key), "")
        for field in known
    )
    return list(dict.fromkeys(filter(None, found)))
