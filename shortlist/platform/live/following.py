"""What decisions mean for the live rows that hold their texts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date

from django.db.models.functions import TruncDate

from shortlist.platform.annotations.annotations import Change
from shortlist.platform.live import telling
from shortlist.platform.models import Annotation, Prediction, Source, Tally
from shortlist.platform.models.states import REASON


def follow(decisions: Sequence[Annotation], changes: Mapping[int, Change]) -> None:
    """The decisions are in one field, and `changes` is keyed by the ids of predictions."""
    earlier = Annotation.objects.filter(pk__in={x.before for x in changes.values() if x.before})
    said, own = {each.pk: each.ids for each in earlier}, {each.row_id for each in decisions}
    gained: Counter[date] = Counter()
    told = []
    rows = Prediction.objects.filter(pk__in=changes, row__live__isnull=False)
    for pk, row, reason, day in rows.values_list(
        "pk", "row", REASON.in_query(), TruncDate("row__live__created_at")
    ):
        decision, before, standing = changes[pk]
        has_label = standing is not None and standing.ids is not None
        gained[day] += has_label - (said.get(before or 0) is not None)
        if decision.source != Source.FEEDBACK:
            is_same = standing and before in said and said[before] == standing.ids
            is_news = row in own or (bool(reason) and not is_same)
        else:  # Its sender knows. Only a copy that leaves or joins the queue is news.
            is_news = bool(reason) and row not in own and None in (before, standing)
        told += [pk] * is_news
    Tally.objects.bulk_create(
        Tally(field_id=decisions[0].field_id, day=day, labelled=count)
        for day, count in gained.items()
        if count
    )
    telling.tell(decisions[0].project_id, told)
