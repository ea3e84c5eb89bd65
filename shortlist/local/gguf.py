"""Reading the metadata at the start of a GGUF file."""

import struct
from pathlib import Path
from typing import Any, BinaryIO

from shortlist.local import StartError

# By the format's type number, the code for `struct`.
NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
STRING, ARRAY = 8, 9
LONGEST = 2**24  # of a string or an array; anything longer is a damaged file


def read_metadata(path: Path, name: str) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            magic, version, _tensors, count = struct.unpack("<4sIQQ", file.read(24))
            if magic != b"GGUF" or version not in (2, 3):
                raise ValueError("another format")
            return {_value(file, STRING): _value(file, _number(file, "I")) for _ in range(count)}
        except (ValueError, KeyError, RecursionError, struct.error) as error:
            raise StartError(f"{name} is not a GGUF file, or is damaged.") from error


def _value(file: BinaryIO, kind: int) -> Any:
    if kind == STRING:
        return file.read(_length(file)).decode(errors="replace")
    if kind == ARRAY:
        kind = _number(file, "I")
        return [_value(file, kind) for _ in range(_length(file))]
    return _number(file, NUMBERS[kind])


def _length(file: BinaryIO) -> int:
    if (length := _number(file, "Q")) > LONGEST:
        raise ValueError("too long")
    return length


def _number(file: BinaryIO, code: str) -> Any:
    return struct.unpack(f"<{code}", file.read(struct.calcsize(f"<{code}")))[0]
