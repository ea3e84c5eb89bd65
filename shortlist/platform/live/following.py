"""What a decision means for the live rows that hold its text."""

from collections import Counter
from collections.abc import Mapping
from datetime import date

from django.db.models.functions import TruncDate

from shortlist.platform.live import telling, weeks
from shortlist.platform.models import Annotation, Prediction, Source, Tally


def follow(decision: Annotation, standing: Annotation | None, before: Mapping[int, int]) -> None:
    """Once it is made or undone. `before` has the decision that stood for each live prediction."""
    said = {x.pk: x.ids for x in Annotation.objects.filter(pk__in=set(before.values()) - {None})}
    has_label = standing is not None and standing.ids is not None
    gained: Counter[date] = Counter()
    told = []
    rows = Prediction.objects.filter(pk__in=before, row__live__isnull=False)
    for pk, row, needs_review, day in rows.values_list(
        "pk", "row", "needs_review", TruncDate("row__live__created_at")
    ):
        gained[day] += has_label - (said.get(before[pk]) is not None)
        is_own = row == decision.row_id
        if decision.source != Source.FEEDBACK:
            is_same = standing and before[pk] in said and said[before[pk]] == standing.ids
            is_news = is_own or (needs_review and not is_same)
        else:  # Its sender knows. Only a copy that leaves or joins the queue is news.
            is_news = needs_review and not is_own and None in (before[pk], standing)
        told += [pk] * is_news
    Tally.objects.bulk_create(
        Tally(field_id=decision.field_id, day=day, labelled=count)
        for day, count in gained.items()
        if count
    )
    weeks.answer_checks(decision, list(before))
    telling.tell(decision.project_id, told)
