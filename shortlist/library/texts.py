"""Texts from whatever holds them: a list, an array, a Series or a table of one column."""

import re
import reprlib
from collections.abc import Iterable, Mapping, Set
from typing import Any

from shortlist.library.tables import as_pandas

HALF_CHARACTER = re.compile("[\ud800-\udfff]")


def read_texts(given: Any) -> list[str]:
    """The texts in their order, whatever the index, without the characters that a server drops."""
    texts = _cells(as_pandas(given))
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            advice = 'Drop the rows without a text, or use fillna("").'
            raise ValueError(
                f"The text at position {row} is {reprlib.repr(text)}, not a string. "
                + (advice if is_missing(text) else "Give one string for each row.")
            )
    return [HALF_CHARACTER.sub("\ufffd", text.replace("\0", "")) for text in texts]


def is_missing(value: Any) -> bool:
    import pandas as pd  # slow to load

    return pd.api.types.is_scalar(value) and pd.isna(value)


def _cells(given: Any) -> list[Any]:
    if isinstance(given, str | bytes):
        raise ValueError("Give a list of texts, not one string. For one text, write [text].")
    if isinstance(given, Mapping | Set) or not isinstance(given, Iterable):
        raise ValueError(f"Give a list, array or Series of texts, not a {type(given).__name__}.")
    shape = getattr(given, "shape", None)
    if shape is None:
        return list(given)
    if shape[1:] not in ((), (1,)) or not shape:
        raise ValueError(
            f"Give one column of raw texts, not a table of shape {shape}. Choose the column, or "
            'join several, as in frame["subject"] + "\\n\\n" + frame["body"].'
        )
    import numpy as np

    return list(np.asarray(given, dtype=object).ravel())
