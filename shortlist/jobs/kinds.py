"""The kinds of work, and the plan of each."""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet

from shortlist.jobs.models import Job
from shortlist.platform import classifying, datasets, servers, training, webhooks
from shortlist.platform.experiments import choosing
from shortlist.platform.experiments import plan as experiments
from shortlist.platform.models import Dataset, Delivery, Experiment, Model, Pull, Run, Work
from shortlist.platform.work import Step

PLANS: dict[type[Work], Callable[[Any], list[Step]]] = {
    Dataset: datasets.plan,
    Model: training.plan,
    Run: classifying.plan,
    Experiment: experiments.plan,
    Pull: servers.plan_pull,
    Delivery: webhooks.plan,
}


def kind_of(table: type[Work]) -> str:
    return table.__name__.lower()


TABLES = {kind_of(table): table for table in PLANS}


def path_of(function: Callable[..., object]) -> str:
    return f"{function.__module__}.{function.__name__}"


# These train, which cannot be cut into short steps.
LONG_STEPS = [path_of(step) for step in (training.fit, choosing.fit_auto, choosing.choose)]


def jobs_of(work: Work) -> QuerySet[Job]:
    return Job.objects.filter(kind=kind_of(type(work)), work_id=work.pk)


def row_of(work: Work) -> QuerySet[Any]:
    return type(work)._default_manager.filter(pk=work.pk)


def lock(work: Work) -> str | None:
    """Lock the work's row and return its status. Always taken before any lock on its jobs."""
    return row_of(work).select_for_update(no_key=True).values_list("status", flat=True).first()
