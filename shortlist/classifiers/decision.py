"""What a person last said of a text."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Decision:
    """It teaches a model, and is never evidence: people decide the hard rows, not random ones."""

    text: str
    label: str | None  # None: no label fits, so the text is not fitted
    group: str = ""
