"""Streams a JSON file to ijson, within the limits."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import InvalidOperation
from typing import TextIO

import ijson

from shortlist.platform.datasets.intake.decoding import TextFile
from shortlist.platform.datasets.intake.options import IntakeError, Limits, quoted

DEEPEST_NESTING = 100
# ijson crashes the process on an integer of over 4,300 digits, which may lie across two blocks.
_ENDLESS_NUMBER = re.compile("(?<![0-9])[0-9]{2000}")


class Feed:
    """Hands ijson UTF-8, and refuses a record that grows without end."""

    def __init__(self, text: TextIO, limits: Limits | None) -> None:
        self.text = text
        self.limits = limits
        self.record_characters = 0

    def read(self, size: int) -> bytes:
        block = self.text.read(size)
        self.record_characters += len(block)
        if self.limits and self.record_characters > self.limits.row_characters + len(block):
            raise self.limits.cell_too_large("A record")
        if self.limits and _ENDLESS_NUMBER.search(block):
            raise _unreadable("a number that is too large")
        return block.encode(errors="replace")


def _unreadable(what: str) -> IntakeError:
    return IntakeError(f"The JSON holds {what}. Remove it, or save the records as JSON Lines.")


@contextmanager
def feed_of(file: TextFile, limits: Limits | None) -> Iterator[Feed]:
    with file.open() as text:
        try:
            yield Feed(text, limits)
        except InvalidOperation as error:
            raise _unreadable("a number that is too large") from error
        except UnicodeDecodeError as error:
            if error.object[error.start] != 0xED:  # the first byte of a surrogate
                raise
            raise _unreadable("half of a character, such as \\udc00") from error
        except ijson.JSONError as error:
            said = error.args[0]
            lines = (said.decode(errors="replace") if isinstance(said, bytes) else said).split("\n")
            near = f", near {quoted([lines[1].strip()])}" if "".join(lines[1:2]).strip() else ""
            raise IntakeError(
                f"The file is not valid JSON ({lines[0].rstrip('.')}{near}). Mend it there; "
                "JSON allows no comments, NaN or comma after the last item."
            ) from error
