"""From an upload's bytes to lines of text."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TextIO

import chardet
from chardet import DetectionDict, EncodingEra

from shortlist.platform.datasets.intake.options import MEGABYTE, IntakeError, Limits, NeedsInput
from shortlist.platform.datasets.intake.unread import not_read

EXAMINED_BYTES = 256 * MEGABYTE  # chardet holds twice as much in memory
COMMON_ENCODINGS = [
    "utf-8",
    "utf-16",
    "windows-1252",
    "windows-1250",
    "windows-1251",
    "mac-roman",
    "gb18030",
    "big5",
    "cp932",
    "cp949",
]


def unpack(upload: IO[bytes], path: Path, limits: Limits) -> None:
    """Copy the upload to `path`, without its gzip packing if it has any."""
    packed = upload.read(2) == b"\x1f\x8b"
    upload.seek(0)
    source = gzip.GzipFile(fileobj=upload, mode="rb") if packed else upload
    with path.open("wb") as copy:
        try:
            while block := source.read(MEGABYTE):
                limits.check_file(copy.tell() + len(block))
                copy.write(block)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise IntakeError(
                f"The gzip file is damaged or cut short ({error}). Pack it again."
            ) from error
        if copy.tell() == 0:
            raise IntakeError("The file is empty. Export or save it again.")


def detect(content: bytes) -> DetectionDict:
    # No superset: a start that is all ASCII must not have the rest read as Windows-1252.
    # No older era: with Mac Roman allowed, Excel's curly apostrophe is read as “í”.
    return chardet.detect(
        content,
        max_bytes=EXAMINED_BYTES,
        prefer_superset=False,
        encoding_era=EncodingEra.MODERN_WEB,
    )


def detect_encoding(path: Path) -> str:
    with path.open("rb") as file:
        found = detect(file.read(EXAMINED_BYTES + 1))
    if found["encoding"] is not None:
        return found["encoding"].lower()
    if found["mime_type"] == "application/octet-stream":
        raise NeedsInput(
            "The file holds binary data or many control characters. "
            "If it is text, choose its encoding.",
            "encoding",
            COMMON_ENCODINGS,
        )
    raise not_read(str(found["mime_type"]))


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    limits: Limits

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Line ends are left as they are, because those inside a quoted cell are the user's."""
        try:
            with self.path.open(encoding=self.encoding, newline="") as file:
                if file.read(1) != "\ufeff":
                    file.seek(0)
                yield file
        except UnicodeError as error:
            raise NeedsInput(
                f"The file is not valid {self.encoding}. Choose the encoding it was saved in.",
                "encoding",
                COMMON_ENCODINGS,
            ) from error

    def start(self, characters: int) -> str:
        with self.open() as file:
            return file.read(characters)

    def lines(self) -> Iterator[str]:
        longest = self.limits.row_characters
        with self.open() as file:
            for number, line in enumerate(iter(lambda: file.readline(longest), ""), start=1):
                if len(line) == longest:
                    raise self.limits.cell_too_large(f"Line {number:,}")
                yield line
