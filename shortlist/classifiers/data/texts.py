"""How much of a text is read, and what counts as a copy of it."""

import re
import unicodedata
from hashlib import blake2b
from itertools import groupby
from typing import Literal

MAX_CHARACTERS = 20_000
# Every character that is or becomes a combining mark is among these. Only two count as letters.
_MAYBE_MARKS = re.compile(r"[\W\uff9e\uff9f]{64,}")


def cut(text: str) -> str:
    """The part of a text that a model reads, keeps and shows to an LLM."""
    return text[:MAX_CHARACTERS]


def normal_form(form: Literal["NFC", "NFD", "NFKC", "NFKD"], text: str) -> str:
    """The result of `unicodedata.normalize`, in a time that grows no faster than the text.

    That function sorts each run of combining marks by insertion, which is quadratic. So a long run
    is put in order before it gets there.
    """

    def in_order(run: re.Match[str]) -> str:
        apart = "".join(unicodedata.normalize("NFKD" if "K" in form else "NFD", x) for x in run[0])
        stretches = groupby(apart, lambda character: unicodedata.combining(character) > 0)
        return "".join("".join(sorted(each, key=unicodedata.combining)) for _, each in stretches)

    return text if text.isascii() else unicodedata.normalize(form, _MAYBE_MARKS.sub(in_order, text))


def normalise(text: str) -> str:
    """The text without differences of case, spacing or Unicode form."""
    return " ".join(normal_form("NFKC", text).casefold().split())


def read_alike(text: str, other: str) -> bool:
    """Whether two texts are copies as far as they are read. Spacing can move the cut."""
    first, second = normalise(cut(text)), normalise(cut(other))
    return (
        first == second
        or (len(text) >= MAX_CHARACTERS and second.startswith(first))
        or (len(other) >= MAX_CHARACTERS and first.startswith(second))
    )


def text_key(text: str) -> int:
    """A signed 64-bit number that is equal for copies of a text."""
    digest = blake2b(normalise(text).encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "big", signed=True)
