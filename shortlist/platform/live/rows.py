"""Finding a project's live rows and the runs that answered them."""

from collections.abc import Iterable
from hashlib import blake2b
from uuid import UUID

from django.db.models import QuerySet

from shortlist.platform.models import Dataset, Project, Row, Run


def rows_with_ids(project: Project, item_ids: Iterable[str]) -> QuerySet[Row]:
    """Every live row that came with one of these ids, replaced and expired ones too.

    Whoever deletes one deletes its `LiveRow` as well. Its checks stay, as they hold no text.
    """
    live = Dataset.with_live.filter(project=project, is_live=True)
    return Row.objects.filter(dataset__in=live, item_id__in=list(item_ids))


def runs_of(project: Project) -> QuerySet[Run]:
    """One for each model that has answered live rows, the newest first."""
    return Run.with_parts.filter(project=project, is_live=True, leader=None)


def key_of(item_id: str) -> UUID:
    return UUID(bytes=blake2b(item_id.encode(), digest_size=16).digest())
