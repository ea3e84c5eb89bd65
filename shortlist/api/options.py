"""Finds what a request sends that its call does not take. A misspelt option must not pass."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from django.utils.datastructures import MultiValueDict
from rest_framework import serializers

from shortlist.platform.datasets.intake import storable

MOST_NAMED = 20
# A form may send a list as `texts[0]` or `items[0]text`.
_PLACE_IN_LIST = re.compile(r"\[\d+\].*")


def refuse_unknown(given: Any, fields: Mapping[str, Any], where: str) -> None:
    """`fields` holds the serializer's field for each name that `where` takes."""
    if unknown := dict(islice(_unknown(given, fields, where), MOST_NAMED)):
        raise serializers.ValidationError(unknown)


def _unknown(
    given: Any, fields: Mapping[str, Any], where: str, path: str = ""
) -> Iterator[tuple[str, str]]:
    if not isinstance(given, Mapping):
        return  # The serializer says what is wrong with it.
    taken = {name: field for name, field in fields.items() if not field.read_only}
    for key in given:
        name = _PLACE_IN_LIST.sub("", key) if isinstance(given, MultiValueDict) else key
        is_list = isinstance(taken.get(name), serializers.ListField | serializers.ListSerializer)
        if key not in taken and not is_list:
            valid = ", ".join(taken) or "no options"
            yield path + storable(key)[:60], f"There is no such option. {where} takes {valid}."
    for name, field in taken.items():
        if isinstance(field, serializers.Serializer):
            yield from _unknown(field.get_value(given), field.fields, "It", f"{path}{name}.")
        elif isinstance(child := getattr(field, "child", None), serializers.Serializer):
            entries = field.get_value(given)
            for place, entry in enumerate(entries if isinstance(entries, list) else []):
                yield from _unknown(entry, child.fields, "Each entry", f"{path}{name}.{place}.")
