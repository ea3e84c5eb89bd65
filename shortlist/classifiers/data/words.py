"""The words of a text, in any script."""

import re
import unicodedata

# Vowel signs and accents, which `\w` leaves out. From U+FE00 on they only choose an emoji's look.
MARKS = "".join(c for c in map(chr, range(0x300, 0xFE00)) if unicodedata.category(c)[0] == "M")
WORD = re.compile(r"\b\w\w+\b")  # scikit-learn's default
WHOLE_WORD = re.compile(rf"\w[\w{MARKS}]+")
# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words.
UNSPACED_LETTERS = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
UNSPACED = re.compile(f"[{UNSPACED_LETTERS}]+")


def split_words(text: str, word: re.Pattern[str] = WORD) -> list[str]:
    """scikit-learn's words, with pairs of characters for scripts that have no spaces."""
    if text.isascii():
        return WORD.findall(text)
    pairs = [run[i : i + 2] for run in UNSPACED.findall(text) for i in range(max(len(run) - 1, 1))]
    return word.findall(UNSPACED.sub(" ", text)) + pairs


def split_whole_words(text: str) -> list[str]:
    """As `split_words`, but a word goes on past its vowel signs, as in Hindi or Tamil."""
    return split_words(text, WHOLE_WORD)
