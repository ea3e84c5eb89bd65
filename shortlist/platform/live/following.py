"""What decisions mean for the live rows that hold their texts."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

from django.db.models.functions import TruncDate

from shortlist.platform.live import telling, weeks
from shortlist.platform.models import Annotation, Prediction, Source, Tally


class Change(NamedTuple):
    """What a decision that was made or undone has done to one live prediction."""

    decision: Annotation
    before: int | None  # the id of the decision that stood
    standing: Annotation | None


def follow(decisions: Sequence[Annotation], changes: Mapping[int, Change]) -> None:
    """The decisions are in one field, and `changes` is keyed by the ids of predictions."""
    earlier = Annotation.objects.filter(pk__in={x.before for x in changes.values() if x.before})
    said, own = {each.pk: each.ids for each in earlier}, {each.row_id for each in decisions}
    gained: Counter[date] = Counter()
    told = []
    rows = Prediction.objects.filter(pk__in=changes, row__live__isnull=False)
    for pk, row, needs_review, day in rows.values_list(
        "pk", "row", "needs_review", TruncDate("row__live__created_at")
    ):
        decision, before, standing = changes[pk]
        has_label = standing is not None and standing.ids is not None
        gained[day] += has_label - (said.get(before or 0) is not None)
        if decision.source != Source.FEEDBACK:
            is_same = standing and before in said and said[before] == standing.ids
            is_news = row in own or (needs_review and not is_same)
        else:  # Its sender knows. Only a copy that leaves or joins the queue is news.
            is_news = needs_review and row not in own and None in (before, standing)
        told += [pk] * is_news
    Tally.objects.bulk_create(
        Tally(field_id=decisions[0].field_id, day=day, labelled=count)
        for day, count in gained.items()
        if count
    )
    by_decision = defaultdict(list)
    for pk, change in changes.items():
        by_decision[change.decision].append(pk)
    for decision, predictions in by_decision.items():
        weeks.answer_checks(decision, predictions)
    telling.tell(decisions[0].project_id, told)
