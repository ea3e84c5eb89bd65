"""What queries on any table share."""

from collections.abc import Iterable

from django.db.models.expressions import RawSQL

# Counting on would slow every page, and tell people nothing more.
MOST_COUNTED = 10_000


def among(numbers: Iterable[int]) -> RawSQL:
    """Pass many numbers to `__in` as one array, since Django takes long over a list of them."""
    return RawSQL("SELECT unnest(%s::bigint[])", ["{" + ",".join(map(str, numbers)) + "}"])
