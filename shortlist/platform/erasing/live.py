"""Taking out the messages about live rows. Days' counts and checks stay, as they hold no id."""

from django.db.models.expressions import RawSQL
from django.db.models.fields.json import KT

from shortlist.platform.erasing.finding import Found, Search
from shortlist.platform.models import ACTIVE, Delivery, Erasure, Row
from shortlist.platform.models.queries import among
from shortlist.platform.work import Lease


def remove_deliveries(search: Search, found: Found, lease: Lease) -> None:
    """They name rows by the caller's id, and may outlast them. Call while the rows are there."""
    rows = Row.objects.filter(pk__in=among(found.row_ids)).exclude(item_id="")
    item_ids = list(rows.values_list("item_id", flat=True))
    item_ids += search.values if search.by == Erasure.By.ITEM_IDS else []
    of_project = Delivery.objects.filter(webhook__project=search.project)
    going = of_project.alias(item_id=KT("payload__item_id")).filter(
        item_id__in=RawSQL("SELECT unnest(%s::text[])", [item_ids])
    )
    for delivery in going.filter(status__in=ACTIVE):
        lease.restart(delivery)
    going.delete()
