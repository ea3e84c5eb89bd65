"""Deleting what an erasure has replaced from storage, and what killed processes have left there."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

from django.apps import apps
from django.core.files.storage import default_storage
from django.db.models import FileField
from django.utils import timezone

from shortlist.platform.models import ACTIVE, Erasure, Trail

# A file is stored before the row that names it. For so long, it may still get one.
UPLOAD_GRACE, FIT_GRACE = timedelta(minutes=1), timedelta(hours=1)


def delete_files(erasure: Erasure, names: Iterable[str]) -> None:
    project = erasure.project
    for name in set(names) - {""}:
        default_storage.delete(name)
    _delete_strays(f"projects/{project.pk}/datasets/", UPLOAD_GRACE)
    fitting = (project.models, project.labellings, project.experiments)
    is_fitting = any(works.filter(status__in=ACTIVE).exists() for works in fitting)
    others = Trail.objects.filter(erasure__project=project).exclude(erasure=erasure).only("fits")
    refits = [file for trail in others for file in trail.files_of_fits]
    grace = FIT_GRACE if is_fitting else timedelta()
    _delete_strays(f"projects/{project.pk}/models/", grace, but=refits)


def _delete_strays(folder: str, grace: timedelta, but: Iterable[str] = ()) -> None:
    before = timezone.now() - grace
    try:
        stored = {folder + name for name in default_storage.listdir(folder)[1]}
    except FileNotFoundError:
        return
    for name in stored.difference(_named(folder), but):
        with suppress(FileNotFoundError):
            if default_storage.get_modified_time(name) < before:
                default_storage.delete(name)


def _named(folder: str) -> set[str]:
    return {
        name
        for table in apps.get_app_config("platform").get_models()
        for column in table._meta.concrete_fields
        if isinstance(column, FileField)
        for name in table._base_manager.filter(
            **{f"{column.name}__startswith": folder}
        ).values_list(column.name, flat=True)
    }
