"""Adds the demo project, through the same operations and jobs as any other."""

import time
from importlib.resources import files
from typing import Any

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.management import BaseCommand, CommandError

from shortlist.jobs import control
from shortlist.platform.datasets import datasets
from shortlist.platform.models import Dataset, Project, User
from shortlist.platform.projects import projects
from shortlist.platform.runs import runs
from shortlist.platform.training import training

PATIENCE_SECONDS = 300
DESCRIPTION = "Support tickets of an online shop. Texts and labels are model-written, not real."


class Command(BaseCommand):
    help = "Add the demo project, once, and wait for the workers to train and evaluate it."

    def handle(self, *args: Any, **options: Any) -> None:
        # Remembered outside the database, so that a deleted demo stays deleted.
        added = settings.HOME / "demo-added"
        if added.exists():
            return
        user = User.objects.filter(is_superuser=True).order_by("pk").first()
        if user is None:
            raise CommandError("There is no superuser to own it.")
        project = Project.objects.filter(is_demo=True).first()
        if project is None:
            project = projects.create_project(user, "Demo: support tickets", DESCRIPTION)
            Project.objects.filter(pk=project.pk).update(is_demo=True)

        # Each step is skipped if an earlier, interrupted start got that far.
        train, test, new = (_dataset(user, project, name) for name in ("train", "test", "new"))
        # Without the LLM, whose trial could keep the first page empty for many minutes.
        model = _finished(
            project.models.last() or training.create_model(user, project, [train], llm="")
        )
        if project.promoted_model is None:
            projects.promote(user, model)
        for dataset in (new, test):
            _finished(
                model.runs.filter(dataset=dataset).last()
                or runs.create_run(user, project, model, dataset)
            )
        added.touch()


def _dataset(user: User, project: Project, name: str) -> Dataset:
    filename = f"{name}.csv"
    file = ContentFile((files("shortlist") / "sample" / filename).read_bytes(), filename)
    return _finished(
        project.datasets.filter(name=filename).last()
        or datasets.upload_dataset(user, project, file, {})
    )


def _finished(work: control.AnyWork) -> control.AnyWork:
    control.start(work)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while work.is_active and time.monotonic() < deadline:
        time.sleep(0.2)
        work.refresh_from_db()
    if not work.is_ready:
        raise CommandError(f"{work} is {work.status}. {work.error}")
    return work
