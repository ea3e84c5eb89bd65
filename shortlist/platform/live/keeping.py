"""What an owner chooses about a project's live rows."""

from typing import TypedDict, Unpack

from django.db import transaction

from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.live import expiry, weeks
from shortlist.platform.locks import lock_decisions
from shortlist.platform.models import Project, Role, User, Watch
from shortlist.platform.projects import activity
from shortlist.platform.projects.access import require
from shortlist.platform.projects.projects import lock

MOST_DAYS = 3650
MOST_DECISIONS = 1_000_000


class Choices(TypedDict, total=False):
    keeps_live: bool
    live_days: int
    keeps_labelled: bool
    audit_share: float
    retrain_after: int | None


@transaction.atomic
def change_keeping(
    user: User, project: Project, *, delete_answers: bool = False, **choices: Unpack[Choices]
) -> Project:
    """A change that deletes people's answers, or does so sooner, takes `delete_answers`."""
    require(user, project, Role.OWNER)
    if not 1 <= choices.get("live_days", 1) <= MOST_DAYS:
        raise InputError(f"Keep live rows for 1 to {MOST_DAYS:,} days.", "live_days")
    if not 0 <= choices.get("audit_share", 0) <= 1:
        raise InputError("Give a fraction from 0 to 1, such as 0.05.", "audit_share")
    if (count := choices.get("retrain_after")) is not None and not 1 <= count <= MOST_DECISIONS:
        raise InputError(f"Retrain after 1 to {MOST_DECISIONS:,} decisions.", "retrain_after")
    lock_decisions(project.pk)
    lock(project)
    project.refresh_from_db()
    if not delete_answers:
        _require_no_loss(project, choices)
    before, share = _in_words(project), project.audit_share
    changes = {**choices, "retrains_as": user} if "retrain_after" in choices else choices
    Project.objects.filter(pk=project.pk).update(**changes)
    project.refresh_from_db()
    Watch.ensure(project)
    if project.audit_share != share:
        weeks.follow_share(project)
    if (now := _in_words(project)) != before:
        activity.record(user, project, "changed", f"live rows: {now}")
    return project


def _require_no_loss(project: Project, choices: Choices) -> None:
    days = choices.get("live_days", project.live_days)
    keeps = choices.get("keeps_labelled", project.keeps_labelled)
    at_once, in_all = expiry.answers_at_stake(project, days=days, keeps_labelled=keeps)
    if not in_all:
        return
    when = f"once their rows are {days:,} day{'s' * (days > 1)} old"
    if at_once:
        when = "at once" if at_once == in_all else f"{at_once:,} at once, and the others {when}"
    raise ConflictError(
        f"This deletes {in_all:,} answer{'s' * (in_all > 1)} on live rows: {when}. Models trained "
        "after that cannot learn them. Keep answered texts, or confirm the deletion.",
        "delete_answers",
    )


def _in_words(project: Project) -> str:
    parts = [
        "kept" if project.keeps_live else "kept only on request",
        f"for {project.live_days:,} day{'s' * (project.live_days > 1)}",
        *["answered ones for good"] * project.keeps_labelled,
        f"{100 * project.audit_share:g}% checked",
    ]
    if project.retrain_after:
        parts.append(f"retraining after {project.retrain_after:,} decisions")
    return ", ".join(parts)
