"""The checks of live rows that a retrained model must not learn, since it is compared on them."""

from django.db.models import Exists, F, OuterRef, QuerySet

from shortlist.platform.annotations import annotations
from shortlist.platform.models import Annotation, Check, Model, Watch


def kept_from(model: Model) -> QuerySet[Annotation]:
    """Give the answers whose texts this model must not learn.

    A text that was decided before the served model is learnt, so that none is left out for good.
    """
    served = model.whole.parent
    if not (served and Watch.objects.filter(candidate=model.whole).exists()):
        return Annotation.objects.none()
    older = annotations.decisions(model.project).filter(
        text_key=OuterRef("text_key"), created_at__lt=served.learnt_at
    )
    checks = Check.objects.filter(week__field__project=model.project_id, is_open=False)
    return half_of(Annotation.objects.filter(~Exists(older), pk__in=checks.values("answer")))


def half_of(answers: QuerySet[Annotation]) -> QuerySet[Annotation]:
    """Chance picks them, as a text's key is a hash."""
    return answers.alias(side=F("text_key").bitand(1)).filter(side=0)
