"""A model as one file: a zip of `shortlist.json` and each field's model file.

The model files and policies go in as they are stored. They have versions of their own.
"""

import json
import shutil
import struct
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO, Any
from zipfile import BadZipFile, ZipFile, ZipInfo

from shortlist.classifiers.reporting.errors import ModelFileError

FORMAT_VERSION = 1
OUTLINE = "shortlist.json"
DAMAGE = (
    BadZipFile, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError, struct.error,
    zlib.error,
)  # fmt: skip


@dataclass(frozen=True)
class Part:
    """What a field needs beside its model file, as JSON."""

    field: str
    settings: dict[str, Any]  # what the model was asked to be, by the names of REST
    descriptions: dict[str, str]
    policy: dict[str, Any]
    llm: dict[str, Any] | None
    report: dict[str, Any]


def write(file: IO[bytes], parts: Iterable[tuple[Part, IO[bytes]]]) -> None:
    """Write a download. Each part comes with its model file, which is compressed already."""
    fields = []
    with ZipFile(file, "w") as archive:
        for place, (part, model_file) in enumerate(parts):
            name = f"fields/{place}.npz"
            with archive.open(ZipInfo(name), "w", force_zip64=True) as member:
                shutil.copyfileobj(model_file, member)
            fields.append(
                {
                    "name": part.field,
                    "model_file": name,
                    "settings": part.settings,
                    "descriptions": part.descriptions,
                    "policy": part.policy,
                    "llm": part.llm,
                    "report": part.report,
                }
            )
        outline = {"format_version": FORMAT_VERSION, "fields": fields}
        archive.writestr(ZipInfo(OUTLINE), json.dumps(outline, indent=1))


def read(file: IO[bytes]) -> list[tuple[Part, bytes]]:
    """Each part of a download, with the bytes of its model file. Raises ModelFileError."""
    try:
        with ZipFile(file) as archive:
            outline = json.loads(archive.read(OUTLINE))
            if (version := outline["format_version"]) != FORMAT_VERSION:
                raise ModelFileError(
                    f"The model has format {version}, and this release reads formats up to "
                    f"{FORMAT_VERSION}. Upgrade Shortlist."
                )
            first, *others = outline["fields"]
            return [(_part(each), archive.read(each["model_file"])) for each in (first, *others)]
    except DAMAGE as error:
        raise ModelFileError(
            "The file is damaged, cut short or not a Shortlist model. Download the model again."
        ) from error


def _part(stored: dict[str, Any]) -> Part:
    return Part(
        field=stored["name"],
        settings=stored["settings"],
        descriptions=stored["descriptions"],
        policy=stored["policy"],
        llm=stored["llm"],
        report=stored["report"],
    )
