"""Order numbers and their like. Each is new, which must not make its text look unfamiliar."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

LONG_NUMBER = re.compile(r"(?<![A-Za-z0-9])[0-9]{4,}(?![A-Za-z0-9])")
FEWEST_TEXTS, MOST_KEPT = 2, 10_000
FEWEST_WITH_SERIALS, LEAST_SHARE = 5, 0.005


@dataclass(frozen=True, eq=False)
class Serials:
    kept: list[str]  # long numbers that recur in training, and so may be a code or a product
    # What each digit of any other becomes: 0 if training shows what having one means, or a space.
    digit: str

    @classmethod
    def fit(cls, texts: Sequence[str]) -> "Serials":
        found = [set(numbers) for text in texts if (numbers := LONG_NUMBER.findall(text))]
        counts = Counter(number for numbers in found for number in sorted(numbers))
        kept = {number for number, count in counts.most_common(MOST_KEPT) if count >= FEWEST_TEXTS}
        with_serials = sum(not numbers <= kept for numbers in found)
        are_usual = with_serials >= max(FEWEST_WITH_SERIALS, LEAST_SHARE * len(texts))
        return cls(sorted(kept), "0" if are_usual else " ")

    def mask(self, texts: Sequence[str]) -> list[str]:
        """Replace the digits of serial numbers. Every other character keeps its place."""
        return [LONG_NUMBER.sub(self._masked, text) for text in texts]

    def _masked(self, number: re.Match[str]) -> str:
        return number[0] if number[0] in self._kept else self.digit * len(number[0])

    @cached_property
    def _kept(self) -> frozenset[str]:
        return frozenset(self.kept)
