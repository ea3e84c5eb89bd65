"""The labels that an LLM helped to give. They teach later models, and are evidence of nothing."""

from django.db.models import Exists, OuterRef, QuerySet

from shortlist.platform.annotations import annotations
from shortlist.platform.models import Annotation, Field, Source
from shortlist.platform.models.label_values import Ids


def all_of(field: Field) -> QuerySet[Annotation]:
    """One for each text, the newest first."""
    return Annotation.objects.filter(source=Source.LLM, field=field)


def standing(field: Field) -> QuerySet[Annotation]:
    """Give the LLM's labels of texts that no person has decided."""
    decided = annotations.decisions(field).filter(undone_at=None, text_key=OuterRef("text_key"))
    return all_of(field).filter(~Exists(decided))


def record(field: Field, row_id: int, text_key: int, ids: Ids) -> None:
    """Replace any earlier LLM label of the text. Call with the project's decisions locked."""
    all_of(field).filter(text_key=text_key).delete()
    Annotation.objects.create(
        project_id=field.project_id,
        field=field,
        text_key=text_key,
        row_id=row_id,
        label_id=None if isinstance(ids, list) else ids,
        tags=ids if isinstance(ids, list) else None,
        source=Source.LLM,
    )
