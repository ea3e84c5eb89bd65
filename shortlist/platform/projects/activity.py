"""The log of who did what in a project."""

from datetime import timedelta

from django.utils import timezone

from shortlist.platform.models import Activity, Project, User


def record(user: User | None, project: Project, verb: str, subject: object) -> None:
    Activity.objects.create(project=project, user=user, verb=verb, subject=str(subject))


def record_once(user: User, project: Project, verb: str, subject: str) -> None:
    """Record, at most once an hour, what is done many times in a sitting."""
    recent = project.activity.filter(created_at__gt=timezone.now() - timedelta(hours=1))
    if not recent.filter(user=user, verb=verb, subject=subject).exists():
        record(user, project, verb, subject)
