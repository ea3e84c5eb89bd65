"""When two spellings name one label."""

import unicodedata


def label_key(name: str) -> str:
    """Equal for names that differ only in letter case, outer spaces or Unicode form."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold()).strip()
