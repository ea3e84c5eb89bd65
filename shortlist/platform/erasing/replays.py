"""Taking texts out of the answers that are kept for an `Idempotency-Key`.

A retry still gets its ids and labels, and still does nothing a second time.
"""

from typing import Any

from django.db.models import Q

from shortlist.platform.models import IdempotencyKey, Prediction, Project

# What may quote any text at all, and what stands there instead.
QUOTING: dict[str, Any] = {
    "explanation": None,
    "llm_call": None,
    "similar_examples": [],
    "texts": [],
    "words": [],
}


def erase_replays(project: Project) -> int:
    kept = IdempotencyKey.objects.filter(Q(project=project) | Q(project=None), status_code__gt=0)
    count = 0
    for pk, answer in kept.values_list("pk", "response").iterator(100):
        if (without := _without_texts(answer)) != answer:
            count += IdempotencyKey.objects.filter(pk=pk).update(response=without)
    return count


def _without_texts(answer: Any) -> Any:
    if isinstance(answer, list):
        return [_without_texts(each) for each in answer]
    if not isinstance(answer, dict):
        return answer
    blanks = {name: QUOTING[name] for name in answer.keys() & QUOTING if _is_nested(answer[name])}
    if answer.get("preview"):
        blanks |= {"preview": {}, "report": {}, "error": ""}
    if isinstance(answer.get("text"), str) and not _is_still_stored(answer):
        blanks |= {"text": ""} | dict.fromkeys(answer.keys() & {"item_id"})
    if "suggested_name" in answer:
        blanks["suggested_name"] = ""
    return {name: _without_texts(value) for name, value in (answer | blanks).items()}


def _is_nested(value: Any) -> bool:
    """A label's name may be one of the keys too, but then holds a number."""
    return isinstance(value, dict | list)


def _is_still_stored(answer: dict[str, Any]) -> bool:
    pk = answer.get("id")
    return (
        isinstance(pk, int) and Prediction.objects.filter(pk=pk, row__text=answer["text"]).exists()
    )
