"""Which of the label separators parts a column's cells, and the question about those left whole."""

from collections import Counter
from collections.abc import Mapping, Sequence

from shortlist.classifiers.data.label_lists import Lists, lists_among, many_lists
from shortlist.classifiers.data.spelling import label_key
from shortlist.platform.datasets.intake.options import NONE, KnownField, NeedsInput, quoted

SELDOM_IN_NAMES = ("|", "\n")
_NAMES = {" ": "space", "\n": "newline", "\t": "tab"}


def sign_for(cells: Counter[str], signs: Sequence[str], known: KnownField) -> str | None:
    """One that was given for another column may be part of this one's names."""
    offered = [*filter(None, [known.separator]), *signs]
    best = max(offered, key=lambda sign: lists_among(cells, sign).rows)
    if lists_among(cells, best).rows:
        return best
    lacks_sign = known.takes_several and not known.separator
    held = (sign for sign in offered if any(sign in cell for cell in cells))
    likely = (sign for sign in held if lacks_sign or sign in SELDOM_IN_NAMES)
    return next(likely, offered[0] if known.takes_several else None)


def doubtful_lists(cells: Counter[str], known: KnownField) -> Lists | None:
    """None if the field has such combinations as labels already: then the user has decided."""
    if lists := many_lists(cells):
        both = lists_among(cells + Counter(known.label_keys), lists.separator)
        if known.label_keys.isdisjoint(map(label_key, both.cells)):
            return lists
    return None


def answer(signs: Sequence[str]) -> str:
    """The signs as one value of `label_separator`."""
    return " ".join(_NAMES.get(sign, sign) for sign in dict.fromkeys(signs))


def ask_about(doubted: Mapping[str, Lists], given: Sequence[str]) -> NeedsInput:
    """About all columns at once, because “none” answers for every one that is left."""
    signs = list(dict.fromkeys(lists.separator for lists in doubted.values()))
    every, no_more = answer([*given, *signs]), answer([*given, NONE])
    some = [answer([*given, sign, NONE]) for sign in signs if signs[1:]]
    seen = " ".join(
        f"{lists.rows:,} cells of {quoted([name])} look like lists of labels, such as "
        f"{quoted(lists.cells[:1])}."
        for name, lists in doubted.items()
    )
    partly = f" If only some are, give their signs and “{NONE}”, as in “{some[0]}”." if some else ""
    return NeedsInput(
        f"{seen} Set the label separator to “{every}” if they are, or to “{no_more}” if each cell "
        f"is one label.{partly}",
        "label_separator",
        [every, *some, no_more],
    )
