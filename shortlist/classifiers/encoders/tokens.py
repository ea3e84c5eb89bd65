"""From a text to its tokens."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

from tokenizers import Tokenizer, normalizers, pre_tokenizers

from shortlist.classifiers.encoders.description import MAX_TOKENS, Description

MAX_CHARACTERS = 8 * MAX_TOKENS  # spares the tokenizer what would be cut anyway
WORDS_REMEMBERED, LONGEST_WORD_REMEMBERED = 2**15, 24

Split = Callable[[str], list[int]]


class Tokens:
    def __init__(self, path: Path, description: Description) -> None:
        tokenizer = Tokenizer.from_file(str(path))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self._split = partial(_split, tokenizer)
        self._split_text = _word_by_word(self._split) if _reads_words(tokenizer) else self._split
        self._lower_case, self._prefix = description.lower_case, description.prefix

        # The marks that the tokenizer puts around every text, such as [CLS] and [SEP].
        sample = tokenizer.encode("a")
        inner = [at for at, special in enumerate(sample.special_tokens_mask) if not special]
        self._opening, self._closing = sample.ids[: inner[0]], sample.ids[inner[-1] + 1 :]
        self._room = description.max_tokens - len(self._opening) - len(self._closing)
        self.prefix_tokens = len(self._opening + self._read(self._prefix)) if self._prefix else 0

    def of(self, text: str) -> list[int]:
        inner = self._read(self._prefix + text[:MAX_CHARACTERS])
        return self._opening + inner[: self._room] + self._closing

    def count(self, text: str) -> int:
        """How many tokens a text's first MAX_CHARACTERS take, without the prefix and the marks."""
        return len(self._read(text[:MAX_CHARACTERS]))

    def _read(self, text: str) -> list[int]:
        # The tokenizer refuses lone surrogates, which JSON can carry.
        text = text.encode(errors="replace").decode()
        return self._split_text(text.lower() if self._lower_case else text)


def _split(tokenizer: Tokenizer, text: str) -> list[int]:
    return tokenizer.encode(text, add_special_tokens=False).ids


def _reads_words(tokenizer: Tokenizer) -> bool:
    """Whether a word falls into the same tokens whatever stands beyond the spaces around it."""
    return (
        isinstance(tokenizer.pre_tokenizer, pre_tokenizers.BertPreTokenizer)
        and isinstance(tokenizer.normalizer, normalizers.BertNormalizer)
        and all(
            len(token.content.split()) == 1
            for token in tokenizer.get_added_tokens_decoder().values()
        )
    )


def _word_by_word(split: Split) -> Split:
    """Looking a word up takes a small part of the time that splitting it again does."""
    recall = lru_cache(WORDS_REMEMBERED)(split)

    def split_text(text: str) -> list[int]:
        ids = []
        for word in text.split(" "):
            ids += recall(word) if len(word) <= LONGEST_WORD_REMEMBERED else split(word)
        return ids

    return split_text
