"""Zip archives: one file of rows among others, or a file a text and a folder a label."""

import io
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from shortlist.platform.datasets.intake.decoding import COMMON_ENCODINGS, detect, unpack
from shortlist.platform.datasets.intake.options import (
    MEGABYTE,
    IntakeError,
    Limits,
    NeedsInput,
    Options,
    quoted,
)
from shortlist.platform.datasets.intake.raw import RawTable, Record, spool

ZIP_MAGIC = b"PK\x03\x04"
EVERY_FILE = "*"  # as the inner file: each file is one text
LARGEST_INDEX_BYTES = 32 * MEGABYTE  # about 400,000 files
FEWEST_LOOSE_TEXTS = 10
MOST_CHOICES = 200
_OF_ROWS = re.compile(r"(?i).*\.(csv|tsv|txt|xls[xmb]?|ods|(nd)?jsonl?|parquet|ya?ml)(\.gz)?")
_CLUTTER = re.compile(
    r"(?i)(^|/)(__MACOSX/|\.[^./]|(readme|licen[cs]e)(\.\w+)?$|(thumbs\.db|desktop\.ini)$)"
)
_SPLITS = frozenset({"train", "training", "test", "dev", "val", "valid", "validation"})
_DATE = re.compile(r"(19|20)\d\d([-_. ]?q?\d\d?){0,2}")
_MONTH_OR_DAY = re.compile(r"q?\d\d?")
Files = dict[str, zipfile.ZipInfo]


class _Bounded(io.BufferedReader):
    """zipfile reads an archive's index in one piece, and then needs ten times as much memory."""

    def read(self, size: int | None = -1) -> bytes:
        if (size or 0) > LARGEST_INDEX_BYTES:
            raise IntakeError("The zip archive holds too many files. Save their texts as one CSV.")
        return super().read(size)


@contextmanager
def open_archive(path: Path, limits: Limits) -> Iterator[zipfile.ZipFile]:
    """zipfile gives no more bytes than a file declares, so their sum bounds all that follows."""
    try:
        with _Bounded(io.FileIO(path)) as file, zipfile.ZipFile(file) as archive:
            limits.check_file(sum(info.file_size for info in archive.infolist()))
            for info in archive.infolist():
                # Only these two are unpacked a block at a time.
                if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise NotImplementedError("it has a password or an unusual compression")
                if info.flag_bits & 1:
                    raise NotImplementedError("it has a password")
                if info.header_offset < 0:
                    raise zipfile.BadZipFile("a part of it is missing")
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
        raise IntakeError(
            f"The file cannot be read as a workbook or a zip archive ({error}). "
            "Save it again, or upload the file inside it."
        ) from error


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return any(
        name.startswith("xl/workbook.") or name == "content.xml" for name in archive.namelist()
    )


def files_in(archive: zipfile.ZipFile) -> Files:
    files = {_name_of(info): info for info in archive.infolist()}
    return {
        name: info
        for name, info in files.items()
        if name and not name.endswith("/") and not _CLUTTER.search(name)
    }


def _name_of(info: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without saying so, and zipfile then takes them for DOS's."""
    name = info.filename
    with suppress(UnicodeError):
        name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def choices_among(files: Files) -> list[str]:
    of_rows = [name for name in files if _OF_ROWS.fullmatch(name)] or list(files)
    return of_rows[:MOST_CHOICES] + [EVERY_FILE] * (len(_texts(files)) > 1)


def choose_file(files: Files, wanted: str | None) -> str:
    if not files:
        raise IntakeError("The zip archive holds no file of rows. Pack it again.")
    texts, choices = _texts(files), choices_among(files)
    if wanted:
        if wanted in files or wanted in choices:
            return wanted
        cause = f"holds no file {quoted([wanted])}"
    elif 2 * len(texts) > len(files) and (
        len(texts) >= FEWEST_LOOSE_TEXTS or 1 < len(set(_labels(texts).values())) <= len(texts) / 2
    ):
        return EVERY_FILE
    elif len(choices) == 1:
        return choices[0]
    else:
        cause = "holds several files"
    every = f", or “{EVERY_FILE}” if each file is one text" * (EVERY_FILE in choices)
    named = quoted(choice for choice in choices if choice != EVERY_FILE)
    raise NeedsInput(
        f"The zip archive {cause}. Choose the one with the rows: {named}{every}.",
        "inner_file",
        choices,
    )


def extract(archive: zipfile.ZipFile, info: zipfile.ZipInfo, path: Path, limits: Limits) -> None:
    """The inner file takes the archive's place. Its own name never becomes a path."""
    with archive.open(info) as inner:
        unpack(inner, path.with_name("inner"), limits)
    path.with_name("inner").replace(path)


def read_texts(
    archive: zipfile.ZipFile, files: Files, path: Path, options: Options, limits: Limits
) -> RawTable:
    labels = _labels(_texts(files))
    limits.check_rows(len(labels))
    has_labels = any(labels.values())
    used: dict[str, str | int] = {"encoding": options.encoding or "utf-8"}

    def records() -> Iterator[Record]:
        for number, name in enumerate(files, start=1):
            if not _is_text(name):
                yield Record(number, [name], "It is not a .txt file.")
                continue
            if files[name].file_size > limits.cell_bytes:
                raise limits.cell_too_large(f"The file {quoted([name])}")
            with archive.open(files[name]) as inner:
                content = inner.read(limits.cell_bytes)
            if not (encoding := options.encoding or detect(content)["encoding"]):
                yield Record(number, [name], "It is not text.")
                continue
            if not content.isascii() and not encoding.lower().startswith("utf"):
                used["encoding"] = encoding.lower()
            cells = [name, _decoded(content, encoding, name), labels[name]]
            yield Record(number, cells[: 2 + has_labels])

    columns = ["file", "text", "label"][: 2 + has_labels]
    return RawTable("folders", spool(records(), path.with_name("texts")), used, columns)


def _decoded(content: bytes, encoding: str, name: str) -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise NeedsInput(
            f"The file {quoted([name])} is not valid {encoding}. "
            "Choose the encoding it was saved in.",
            "encoding",
            COMMON_ENCODINGS,
        ) from error


def _is_text(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in (".txt", "")


def _texts(files: Files) -> list[str]:
    return [name for name in files if _is_text(name)]


def _labels(texts: list[str]) -> dict[str, str]:
    """A file's innermost folder, except at a level that all share or that parts train from test.

    Dates are labels only if no other level tells the files apart.
    """
    paths = {name: name.split("/")[:-1] for name in texts}
    levels: defaultdict[int, set[str]] = defaultdict(set)
    for path in paths.values():
        for level, folder in enumerate(path):
            levels[level].add(folder.lower())
    telling = {level for level, names in levels.items() if len(names) > 1 and names - _SPLITS}
    dated: set[int] = set()
    for level, names in levels.items():
        goes_on = level - 1 in dated and all(map(_MONTH_OR_DAY.fullmatch, names))
        if goes_on or all(map(_DATE.fullmatch, names)):
            dated.add(level)
    telling = telling - dated or telling
    return {
        name: next((path[level] for level in reversed(range(len(path))) if level in telling), "")
        for name, path in paths.items()
    }
