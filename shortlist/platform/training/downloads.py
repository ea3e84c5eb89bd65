"""A model as one file, for `shortlist.load`."""

from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO

from django.core.files.storage import default_storage
from django.http import FileResponse
from django.utils.text import slugify

from shortlist.classifiers.model import download
from shortlist.platform import lanes
from shortlist.platform.errors import ConflictError
from shortlist.platform.models import Model, Role, User
from shortlist.platform.projects import activity
from shortlist.platform.projects.access import require
from shortlist.platform.projects.projects import require_ready
from shortlist.platform.training import label_targets, model_files

BLOCK_BYTES = 2**16


def download_model(user: User, model: Model) -> FileResponse:
    """Only editors get the file, which holds training texts. A failure comes before any byte."""
    require(user, model.project, Role.EDITOR)
    model = model.whole
    require_ready(model.project, model, "model")
    with ExitStack() as on_failure:
        file = on_failure.enter_context(TemporaryFile())
        with lanes.within(lanes.EXPORTS):
            download.write(file, _parts(model))
        file.seek(0)
        activity.record(user, model.project, "downloaded", model)
        on_failure.pop_all()
    name = slugify(f"{model.project.name[:80]} {model}", allow_unicode=True)
    response = FileResponse(file, as_attachment=True, filename=f"{name}.shortlist")
    response.block_size = BLOCK_BYTES
    return response


def _parts(model: Model) -> Iterator[tuple[download.Part, IO[bytes]]]:
    for part in model.parts:
        try:
            stored = default_storage.open(str(part.file.name))
        except FileNotFoundError as error:
            raise ConflictError(
                f"The file of {model} is not in storage. If an erasure just replaced it, try again."
            ) from error
        with stored:
            yield _described(part), stored


def _described(part: Model) -> download.Part:
    assert part.policy is not None
    return download.Part(
        field=part.field_name,
        settings={
            "preset": part.preset,
            "encoder": part.encoder,
            "effort": part.effort,
            "target_accuracy": part.target_accuracy,
            "target_coverage": part.target_coverage,
            "label_targets": label_targets.as_learnt(part),
            "per_class": part.per_class,
            "llm_policy": part.llm_policy,
            "seed": part.seed,
        },
        descriptions=model_files.descriptions_of(part),
        policy=part.policy,
        llm=part.llm,
        report=part.report,
    )
