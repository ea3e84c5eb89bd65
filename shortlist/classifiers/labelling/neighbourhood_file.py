"""The file of a Neighbourhood: a zip of NumPy arrays, one of them JSON."""

import json
from collections.abc import Callable, Mapping
from typing import Any, BinaryIO
from zipfile import BadZipFile

import numpy as np
from scipy import sparse

from shortlist.classifiers.bases.ngrams import Vocabulary
from shortlist.classifiers.encoders.encoder import Encoder, reopen
from shortlist.classifiers.labelling.neighbourhood import Neighbourhood, Projection
from shortlist.classifiers.model import old_formats
from shortlist.classifiers.reporting.errors import ModelFileError

FORMAT_VERSION = 2


def write(file: BinaryIO, sample: Neighbourhood) -> None:
    outline: dict[str, Any] = {"format_version": FORMAT_VERSION, "encoder": None}
    arrays: dict[str, Any] = {
        "vectors": sample.vectors,
        "features": sample.vocabulary.features,
        "texts_with": sample.vocabulary.texts_with,
    }
    for name, matrix in (("links", sample.links), ("ngrams", sample.ngrams)):
        arrays[f"{name}.values"], arrays[f"{name}.columns"] = matrix.data, matrix.indices
        arrays[f"{name}.starts"] = matrix.indptr
    if projection := sample.projection:
        outline |= {"encoder": projection.encoder.address, "digest": projection.encoder.digest}
        arrays |= {"mean": projection.mean, "axes": projection.axes}
    arrays["outline"] = np.frombuffer(json.dumps(outline).encode(), np.uint8)
    np.savez(file, allow_pickle=False, **arrays)


def read(file: BinaryIO, load_encoder: Callable[[str], Encoder]) -> Neighbourhood:
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
            outline = old_formats.current_labelling(json.loads(stored["outline"].tobytes()))
            if outline["format_version"] != FORMAT_VERSION:
                raise ModelFileError(
                    f"The labelling's file has format {outline['format_version']}, and this "
                    f"release reads formats up to {FORMAT_VERSION}. Upgrade Shortlist."
                )
            vectors, projection = stored["vectors"], None
            vocabulary = Vocabulary(stored["features"], stored["texts_with"], len(vectors))
            links = _matrix(stored, "links", (len(vectors), len(vectors)))
            ngrams = _matrix(stored, "ngrams", (len(vectors), len(vocabulary.features)))
            if outline["encoder"] is not None:
                address, digest = outline["encoder"], outline["digest"]
                encoder = _same_encoder(reopen(load_encoder, address, digest), digest)
                projection = Projection(encoder, stored["mean"], stored["axes"])
            return Neighbourhood(vectors, links, ngrams, vocabulary, projection)
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise ModelFileError(
            "The labelling's file is damaged. Restore it from a backup, or start labelling again."
        ) from error


def _matrix(
    stored: Mapping[str, np.ndarray], name: str, shape: tuple[int, int]
) -> sparse.csr_matrix:
    arrays = stored[f"{name}.values"], stored[f"{name}.columns"], stored[f"{name}.starts"]
    return sparse.csr_matrix(arrays, shape=shape)


def _same_encoder(encoder: Encoder, digest: str) -> Encoder:
    if encoder.digest != digest:
        raise ModelFileError(
            f"The weights of the encoder {encoder.name} have changed since this labelling began. "
            "Put the earlier weights back, or start labelling again."
        )
    return encoder
