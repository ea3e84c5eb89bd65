"""The model file: a zip of NumPy arrays, one of them JSON that says how they fit together."""

import json
import zlib
from collections.abc import Callable
from dataclasses import fields
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np

from shortlist.classifiers.encoders import Encoder
from shortlist.classifiers.errors import ModelFileError
from shortlist.classifiers.selectors import Pool

FORMAT_VERSION = 1


def write(file: BinaryIO, model: object, parts: tuple[type, ...]) -> None:
    """`model` is a tree of the dataclasses `parts`, arrays, a pool, an encoder and JSON values."""
    arrays: dict[str, Any] = {}

    def describe(value: Any, path: str) -> dict[str, Any]:
        if isinstance(value, np.ndarray):
            arrays[path] = value
            return {"array": path}
        if isinstance(value, Pool):
            pool = value.to_arrays()
            return {"pool": {name: describe(pool[name], f"{path}.{name}") for name in pool}}
        if type(value) in parts:
            names = [field.name for field in fields(value)]
            content = {name: describe(getattr(value, name), f"{path}.{name}") for name in names}
            return {"part": type(value).__name__, "fields": content}
        if path.endswith(".encoder"):
            return {"encoder": value.name, "digest": value.digest}
        if path.endswith(".suspects"):
            return {"tuples": value}
        return {"value": value}

    outline = {"format_version": FORMAT_VERSION, "model": describe(model, "model")}
    arrays["outline"] = np.frombuffer(json.dumps(outline, allow_nan=False).encode(), np.uint8)
    _write_arrays(file, arrays)


def _write_arrays(file: BinaryIO, arrays: dict[str, np.ndarray]) -> None:
    """As `np.savez_compressed`, whose level of compression takes several times as long."""
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read(file: BinaryIO, parts: tuple[type, ...], load_encoder: Callable[[str], Encoder]) -> Any:
    classes = {part.__name__: part for part in parts}

    def build(node: dict[str, Any]) -> Any:
        match node:
            case {"array": path}:
                return arrays[path]
            case {"pool": content}:
                return Pool.from_arrays({name: build(content[name]) for name in content})
            case {"part": part, "fields": content}:
                return classes[part](**{name: build(content[name]) for name in content})
            case {"encoder": name, "digest": digest}:
                return _same_encoder(load_encoder(name), digest)
            case {"tuples": rows}:
                return [tuple(row) for row in rows]
        return node["value"]

    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            outline = json.loads(arrays["outline"].tobytes())
            if outline["format_version"] != FORMAT_VERSION:
                raise ModelFileError(
                    f"The model file has format {outline['format_version']}, and this release "
                    f"reads format {FORMAT_VERSION}. Upgrade Shortlist, or train the model again."
                )
            return build(outline["model"])
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError, zlib.error) as error:
        raise ModelFileError(
            "The model file is damaged. Restore it from a backup, or train the model again."
        ) from error


def _same_encoder(encoder: Encoder, digest: str) -> Encoder:
    if encoder.digest != digest:
        raise ModelFileError(
            f"The weights of the encoder {encoder.name} have changed since this model was trained. "
            "Put the earlier weights back, or train the model again."
        )
    return encoder
