"""Names the formats that are not read, so that nobody is asked for the delimiter of one."""

import re
from collections.abc import Iterable

from shortlist.platform.datasets.intake.options import IntakeError

_BY_START = {
    rb"ARROW1\0|FEA1|\xff\xff\xff\xff..\0\0": "Arrow or Feather",
    rb"SQLite format 3\0": "an SQLite database",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"\x89HDF": "HDF5",
    rb"Obj\x01": "Avro",
    rb"\$FL[23]@": "SPSS data",
    rb"<stata_dta>": "Stata data",
    rb"%PDF-": "a PDF",
    rb"\{\\rtf": "RTF",
    rb"7z\xbc\xaf": "a 7-Zip archive",
    rb"Rar!\x1a": "a RAR archive",
    rb"BZh[1-9]1AY&SY": "a bzip2 archive",
    rb"\xfd7zXZ": "an xz archive",
    rb"\x28\xb5\x2f\xfd": "a Zstandard archive",
    rb".{257}ustar(\0|  \0)": "a tar archive",
}
_BY_SUFFIX = {
    ".arff": "ARFF",
    ".doc": "a Word document",
    ".eml": "an email",
    ".mbox": "a mailbox",
    ".msg": "an Outlook message",
    ".odt": "a text document",
    ".orc": "ORC",
    ".pst": "an Outlook mailbox",
    ".rds": "R data",
    ".spacy": "a spaCy DocBin",
    ".sql": "SQL",
    ".toml": "TOML",
}
_BY_INNER_FILE = {
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "Index/Document.iwa": "a Numbers or Pages document",
}


def not_read(name: str) -> IntakeError:
    return IntakeError(
        f"The file is {name}, a format that is not read. "
        "Save the rows as CSV, xlsx, JSON, JSON Lines or Parquet."
    )


def refuse_unread(start: bytes, suffix: str) -> None:
    for magic, name in _BY_START.items():
        if re.match(magic, start, re.DOTALL):
            raise not_read(name)
    if suffix in _BY_SUFFIX:
        raise not_read(_BY_SUFFIX[suffix])


def refuse_documents(inner_files: Iterable[str]) -> None:
    for name in _BY_INNER_FILE.keys() & inner_files:
        raise not_read(_BY_INNER_FILE[name])
