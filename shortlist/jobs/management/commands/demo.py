"""Adds the demo projects, through the same operations and jobs as any other."""

import csv
import io
import time
from importlib.resources import files
from typing import Any

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.management import BaseCommand, CommandError

from shortlist.jobs import control
from shortlist.platform.datasets import datasets
from shortlist.platform.labelling import labellings
from shortlist.platform.models import Dataset, Project, User
from shortlist.platform.projects import projects
from shortlist.platform.runs import runs
from shortlist.platform.training import training

PATIENCE_SECONDS = 300
DESCRIPTION = "Support tickets of an online shop. Texts and labels are model-written, not real."
RAW_DESCRIPTION = (
    "Model-written tickets without labels. Answer some, and Shortlist certifies the rest."
)


class Command(BaseCommand):
    help = "Add the demo, once, and wait for the workers to train and evaluate its model."

    def handle(self, *args: Any, **options: Any) -> None:
        # Remembered outside the database, so that a deleted demo stays deleted.
        added = settings.HOME / "demo-added"
        if added.exists():
            return
        user = User.objects.filter(is_superuser=True).order_by("pk").first()
        if user is None:
            raise CommandError("There is no superuser to own it.")
        # Each step is skipped if an earlier, interrupted start got that far.
        project = _project(user, "Demo: support tickets", DESCRIPTION)
        train, test, new = (
            _dataset(user, project, name, _sample(name))
            for name in ("train.csv", "test.csv", "new.csv")
        )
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
        _add_raw_file(user)
        added.touch()


def _add_raw_file(user: User) -> None:
    """The training tickets without their labels, and a labelling that waits for answers."""
    project = _project(user, "Try it: label a raw file", RAW_DESCRIPTION)
    tickets = list(csv.DictReader(io.StringIO(_sample("train.csv"))))
    bare = io.StringIO()
    csv.writer(bare).writerows([["id", "text"], *([row["id"], row["text"]] for row in tickets)])
    raw = _dataset(user, project, "raw.csv", bare.getvalue())
    names = sorted({row["label"] for row in tickets})
    control.start(
        raw.labellings.first()
        or labellings.create_labelling(user, project, raw, names, llm="", target_accuracy=0.8)
    )


def _project(user: User, name: str, description: str) -> Project:
    project = Project.objects.filter(is_demo=True, name=name).first()
    if project is None:
        project = projects.create_project(user, name, description)
        Project.objects.filter(pk=project.pk).update(is_demo=True)
    return project


def _sample(filename: str) -> str:
    return (files("shortlist") / "sample" / filename).read_text(encoding="utf-8")


def _dataset(user: User, project: Project, filename: str, content: str) -> Dataset:
    return _finished(
        project.datasets.filter(name=filename).last()
        or datasets.upload_dataset(user, project, ContentFile(content.encode(), filename), {})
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
