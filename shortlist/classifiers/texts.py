"""How much of a text is read, and what counts as a copy of it."""

import unicodedata
from hashlib import blake2b

MAX_CHARACTERS = 20_000


def cut(text: str) -> str:
    """The part of a text that a model reads, keeps and shows to an LLM."""
    return text[:MAX_CHARACTERS]


def normalise(text: str) -> str:
    """The text without differences of case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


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
