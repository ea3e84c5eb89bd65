"""The audit of live rows: one for each model, field and week.

`classifiers/promise/traffic.py` holds the test. Here a week is begun and its answers are read.
"""

import random
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
from django.db import transaction
from django.db.models import Count, Max, Q, QuerySet
from django.utils import timezone

from shortlist.classifiers.promise import traffic
from shortlist.platform.live import notices, tallies
from shortlist.platform.models import (
    Annotation,
    Dataset,
    Field,
    LiveCheck,
    Model,
    Notice,
    Prediction,
    Project,
    Run,
    Source,
    Status,
    Watch,
    Week,
)
from shortlist.platform.models.label_values import named
from shortlist.platform.projects.projects import lock, require_ready

# The share is lowered if recent traffic would bring more checks of accepted rows than this a week.
MOST_CHECKS = 300
_lots = random.SystemRandom()


@dataclass(frozen=True)
class Checks:
    drawn: int = 0
    checked: int = 0
    right: int = 0
    # By a reviewer, and still without an answer. They count as wrong.
    skipped: int = 0

    @property
    def accuracy(self) -> float | None:
        return self.right / (self.checked + self.skipped) if self.checked else None


@dataclass(frozen=True)
class WeekState:
    week: Week
    checks: Checks
    unsure_checks: Checks

    @property
    def verdict(self) -> str:
        """It is about the rows so far, so a week that is kept can open again until it is over."""
        if self.week.is_broken:
            return "broken"
        is_kept = traffic.is_kept(self.week.target, self.checks.drawn, self.checks.right)
        return "kept" if is_kept else "open"

    @property
    def is_over(self) -> bool:
        return self.week.start < monday_of(timezone.localdate())


def monday_of(day: date) -> date:
    return day - timedelta(days=day.weekday())


@transaction.atomic
def begin_week(model: Model, day: date) -> None:
    """With all else that the model's first live row needs."""
    project = model.project
    lock(project)
    require_ready(project, model, "model")
    Watch.ensure(project)
    ready = {"status": Status.SUCCEEDED}
    dataset, _ = Dataset.with_live.get_or_create(
        project=project, is_live=True, defaults=ready | {"name": "Live rows"}
    )
    shared = {"project": project, "dataset": dataset, "number": 0, "part_count": model.part_count}
    leader = None
    for part in model.parts:
        run, _ = Run.with_parts.get_or_create(
            model=part, is_live=True, defaults=ready | shared | {"leader": leader}
        )
        leader = leader or run
        run.weeks.get_or_create(
            start=monday_of(day),
            asked_share=project.audit_share,
            defaults={
                "field": part.field,
                "model_number": part.number,
                "target": part.target_accuracy,
                "share": min(project.audit_share, MOST_CHECKS / _rows_a_week(part.field, day)),
            },
        )


def _rows_a_week(field: Field, day: date) -> float:
    """Accepted ones, if it accepts any, at the rate of the days before. Traffic may be new."""
    if not (days := tallies.by_day(field, day - timedelta(days=7), day - timedelta(days=1))):
        return 1
    rows = sum(x.accepted for x in days.values()) or sum(x.rows for x in days.values())
    return rows * 7 / (day - min(days)).days


def thin_out(project: Project) -> None:
    """Where a week has drawn far more than anybody answers, keep a random part and draw less.

    Answered checks go by the same lot, so that every row still had the same chance.
    Call with the decisions locked.
    """
    running = Week.objects.filter(field__project=project, start=monday_of(timezone.localdate()))
    for week in running.filter(is_broken=False):
        accepted = week.checks.filter(was_accepted=True)
        counted = accepted if accepted.exists() else week.checks.all()
        if counted.filter(answer=None).count() > 2 * MOST_CHECKS:
            kept = MOST_CHECKS / counted.count()
            ids = week.checks.values_list("pk", flat=True)
            going = [pk for pk in ids if _lots.random() >= kept]
            week.checks.extra(where=["id = ANY(%s)"], params=[going]).delete()
            week.share *= kept
            week.save(update_fields=["share"])


def note_skip(prediction: Prediction) -> None:
    LiveCheck.objects.filter(prediction__in=prediction.parts).update(was_skipped=True)


def answer_checks(decision: Annotation, predictions: list[int]) -> None:
    """Once a decision on their text is made or undone. Only a blind one is evidence."""
    if decision.source != Source.AUDIT:
        return
    checks = LiveCheck.objects.filter(prediction__in=predictions)
    checks = checks.filter(answer=decision.pk if decision.undone_at else None)
    said = named(decision.ids, decision.field.current_names())
    groups = list(checks.values_list("week", "prediction__predicted_label").distinct())
    for pk, predicted in groups:
        week = Week.objects.get(pk=pk)
        assert week.run is not None
        rows = checks.filter(week=week, prediction__predicted_label=predicted)
        if decision.undone_at:
            rows.update(answer=None, is_right=None)
        else:
            rows.update(answer=decision.pk, is_right=said == week.run.as_today(predicted))
        _judge(week, week.run.model)


def _judge(week: Week, model: Model) -> None:
    checks = week.checks.filter(was_accepted=True)
    last_wrong = checks.filter(is_right=False).aggregate(id=Max("pk", default=0))["id"]
    found = checks.filter(pk__lte=last_wrong).order_by("pk").values_list("is_right", flat=True)
    week.is_broken = traffic.is_broken(week.target, np.array([each is False for each in found]))
    week.save(update_fields=["is_broken"])
    told = Notice.objects.filter(week=week).update(is_over=not week.is_broken)
    if week.is_broken and not told:
        notices.post(
            Notice.Kind.BROKEN,
            model,
            f"{notices.name_of(model)} broke its promise in the week of {week.start:%-d %B}. "
            f"Random checks show that clearly fewer than {100 * week.target:g}% of the live rows "
            "that it accepted are right.",
            week=week,
        )


def states(field: Field, first: date, last: date) -> list[WeekState]:
    """Of the weeks that hold these days, the newest first."""
    weeks = field.weeks.filter(start__range=(monday_of(first), last))
    checks = _counted(LiveCheck.objects.filter(week__in=weeks), "week")
    return [WeekState(week, checks[week.pk, True], checks[week.pk, False]) for week in weeks]


def checks_by_day(field: Field, first: date, last: date) -> dict[tuple[date, bool], Checks]:
    """By the day, and by whether their rows were accepted."""
    weeks = field.weeks.filter(start__range=(monday_of(first), last))
    return _counted(LiveCheck.objects.filter(week__in=weeks, day__range=(first, last)), "day")


def _counted(checks: QuerySet[LiveCheck], by: str) -> dict:
    groups = checks.values_list(by, "was_accepted").annotate(
        drawn=Count("pk"),
        checked=Count("answer"),
        right=Count("pk", filter=Q(is_right=True)),
        skipped=Count("pk", filter=Q(answer=None, was_skipped=True)),
    )
    return defaultdict(Checks, {(key, sure): Checks(*counts) for key, sure, *counts in groups})
