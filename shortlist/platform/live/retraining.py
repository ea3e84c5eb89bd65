"""Retraining once enough decisions have come, and proposing the result. A person promotes it."""

from django.core.exceptions import PermissionDenied
from django.db import transaction

from shortlist.platform.errors import InputError
from shortlist.platform.live import notices
from shortlist.platform.models import ACTIVE, Comparison, Model, Notice, Project, User, Watch
from shortlist.platform.projects import activity
from shortlist.platform.review import annotations
from shortlist.platform.runs import comparisons
from shortlist.platform.training import training

MOST_NAMED = 10
NOBODY = "The owner who asked for it is gone. Save the settings of live rows again."


def advance(watch: Watch) -> None:
    """One move: train, compare or conclude. The sweep starts the work that it creates."""
    project = watch.project
    served, candidate = project.promoted_model, watch.candidate
    if served is None or (candidate and candidate.promotions.exists()):
        watch.store(candidate=None, comparison=None)
    elif candidate is None:
        if project.retrain_after and _has_enough(watch, served, project.retrain_after):
            _retrain(watch, served)
    elif candidate.is_ready:
        _compare(watch, served, candidate)
    elif not candidate.is_active:
        why = candidate.error or "It was cancelled."
        _conclude(watch, candidate, f"{candidate} could not be trained. {why}")


def _has_enough(watch: Watch, served: Model, wanted: int) -> bool:
    """Of decisions that neither the served model nor the last retraining has seen."""
    if watch.project.models.filter(status__in=ACTIVE).exists():
        return False
    fitted_at = served.sharing_its_file().earliest("id").created_at
    new = annotations.standing(watch.project).filter(
        field__in=[part.field_id for part in served.parts],
        pk__gt=watch.seen_decision,
        created_at__gt=fitted_at,
    )
    return new.order_by()[:wanted].count() == wanted


def _retrain(watch: Watch, served: Model) -> None:
    project = watch.project
    watch.store(seen_decision=annotations.decisions(project).values_list("pk", flat=True)[0])
    try:
        with transaction.atomic():
            candidate = training.retrain_model(_asker(project), served)
    except (InputError, PermissionDenied) as refusal:
        _conclude(watch, served, f"{served} could not be retrained. {refusal}")
        return
    activity.record(project.retrains_as, project, "set", f"the rule that started {candidate}")
    watch.store(candidate=candidate, comparison=None)


def _compare(watch: Watch, served: Model, candidate: Model) -> None:
    """On a file's rows that neither learnt. Live labels would not do: the new one learnt them."""
    comparison = watch.comparison
    if comparison is None or comparison.baseline.model != served:
        try:
            made = comparisons.create_comparison(
                _asker(watch.project), watch.project, served, candidate
            )
        except (InputError, PermissionDenied) as refusal:
            _conclude(
                watch, candidate, f"{candidate} could not be compared with {served}. {refusal}"
            )
        else:
            watch.store(comparison=made)
    elif (run := comparison.unfinished_run) is None:
        _conclude(watch, candidate, *_verdict(comparison))
    elif not run.is_active:
        _conclude(
            watch, candidate, f"{candidate} could not be compared with {served}: {run} stopped."
        )


def _verdict(comparison: Comparison) -> tuple[str, bool]:
    """What to say, and whether to propose it. It is proposed unless something speaks against it."""
    old, new = comparison.baseline.model, comparison.candidate.model
    sides = comparisons.sides_of(comparison)
    results = {field: x for field in sides if (x := comparisons.result_of(sides[field])) and x.rows}
    if not results:
        return f"{new} could not be compared with {old}: no labelled row is new to both.", False
    figures = " ".join(
        f"{f'In “{field}”, on' if len(sides) > 1 else 'On'} {x.rows:,} labelled rows that neither "
        f"learnt, it is right on {x.candidate['accuracy']:.1%} against {x.baseline['accuracy']:.1%}"
        f", and accepts {x.candidate['accepted_share']:.0%} against "
        f"{x.baseline['accepted_share']:.0%}."
        for field, x in results.items()
    )
    if lost := [name for part in new.parts for name in part.report.get("lost_labels", [])]:
        figures += f" It no longer knows {', '.join(f'“{name}”' for name in lost[:MOST_NAMED])}."
    verdicts = {result.verdict for result in results.values()}
    if "worse" in verdicts:
        return f"{new} did worse than {old}, so it is not proposed. {figures}", False
    if any(
        x.baseline["accepted_share"] and not x.candidate["accepted_share"] for x in results.values()
    ):
        return f"{new} accepts no row, so it is not proposed. {figures}", False
    how = "did better than" if "better" in verdicts else "shows no clear difference from"
    return f"{new} is proposed: it has learnt the new decisions, and {how} {old}. {figures}", True


def _conclude(watch: Watch, model: Model, message: str, is_proposed: bool = False) -> None:
    kinds = Notice.Kind
    watch.project.notices.filter(kind__in=[kinds.PROPOSED, kinds.NOT_PROPOSED]).update(is_over=True)
    kind = kinds.PROPOSED if is_proposed else kinds.NOT_PROPOSED
    notices.post(kind, model, message, comparison=watch.comparison)
    watch.store(candidate=None, comparison=None)


def _asker(project: Project) -> User:
    if not (project.retrains_as and project.retrains_as.is_active):
        raise PermissionDenied(NOBODY)
    return project.retrains_as
