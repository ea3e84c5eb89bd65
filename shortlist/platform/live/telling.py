"""Telling a caller what people decided of its live rows."""

from collections.abc import Collection
from typing import Any

from django.utils import timezone

from shortlist.platform.models import Prediction, Run, Webhook
from shortlist.platform.models.label_values import shown
from shortlist.platform.projects import webhooks


def tell(project_id: int, predictions: Collection[int]) -> None:
    """Tell the webhooks how these rows stand now, unless their ids have passed to newer texts."""
    if not (predictions and Webhook.objects.filter(project=project_id).exists()):
        return
    rows = Prediction.objects.filter(pk__in=predictions).select_related("row", "annotation")
    rows = rows.exclude(row__item_id__gt="", row__live__key=None).defer("row__text", "row__cells")
    found = list(rows.order_by("pk"))
    runs = Run.with_parts.in_bulk({each.run_id for each in found})
    for each in found:
        each.run = runs[each.run_id]
    webhooks.send(project_id, [_message(each) for each in found])


def _message(prediction: Prediction) -> dict[str, Any]:
    label = prediction.reviewed_label
    source = prediction.annotation.source if prediction.annotation else "bulk_accept"
    return {
        "event": "live.reopened" if label is None else "live.decided",
        "id": prediction.pk,
        "item_id": prediction.row.item_id or None,
        "field": prediction.field_name,
        "label": None if label is None else shown(label),
        "predicted_label": shown(prediction.predicted_label),
        "source": None if label is None else source,
        "at": timezone.now().isoformat(timespec="microseconds"),
    }
