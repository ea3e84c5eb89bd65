"""Finding erased texts in stored prompts, which show a text whole, cleaned, cut or shortened.

The texts are gone by then, so they are known by their marks: hashes of those forms.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

import numpy as np
from django.db.models import Exists, ManyToOneRel, OuterRef, QuerySet

from shortlist.classifiers.reading import clean, sentences
from shortlist.classifiers.texts import cut, text_key
from shortlist.platform.erasing.finding import among
from shortlist.platform.erasing.knowing import keys_held
from shortlist.platform.llm.llm_calls import WITHOUT_TEXTS, blank
from shortlist.platform.models import Erasure, LLMCall
from shortlist.platform.work import Lease

# No prompt shortens a text of fewer characters.
NEVER_SHORTENED = 200
TEXTS_REMEMBERED = 20_000
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*+"')


def packed(hashes: Iterable[int]) -> bytes:
    return np.unique(np.fromiter(hashes, "<i8")).tobytes()


def unpacked(stored: bytes | memoryview) -> set[int]:
    return set(np.frombuffer(stored, "<i8").tolist())


def marks_of(texts: Iterable[str]) -> Iterator[int]:
    for text in texts:
        cleaned = clean(text)
        yield from map(text_key, {text, cut(text), cleaned})
        if len(cleaned) > NEVER_SHORTENED:
            yield from map(text_key, _sentences(cleaned))


def bears(marks: set[int], shown: str) -> bool:
    """A shortened text is some of its sentences. Splitting it again may find a few others."""
    from shortlist.classifiers.bases.passages import GAP  # It is slow to load.

    if text_key(shown) in marks:
        return True
    found = [sentence for piece in shown.split(GAP) for sentence in _sentences(piece)]
    marked = sum(len(sentence) for sentence in found if text_key(sentence) in marks)
    return 2 * marked > sum(map(len, found))


def erase_prompts(erasure: Erasure, marks: set[int], lease: Lease) -> int:
    """Each call keeps its label, tokens and time, which predictions and metrics rest on.

    A call that nothing points to came from `classify`, a trial or something deleted. Unless rows
    still hold all its texts, nobody can tell whose they are, so a search for somebody's takes it.
    """
    calls = erasure.project.llm_calls.exclude(prompt=WITHOUT_TEXTS["prompt"])
    unused = set[int]()
    if erasure.by != Erasure.By.DATASET:
        earlier = calls.filter(created_at__lt=erasure.created_at)
        unused.update(_unused(earlier).values_list("pk", flat=True))
    if not (marks or unused):
        return 0
    held = set(keys_held(erasure.project).tolist() if unused else ())
    is_marked: Callable[[str], bool] = lru_cache(TEXTS_REMEMBERED)(lambda x: bears(marks, x))
    going = []
    for pk, prompt, examples in calls.values_list("pk", "prompt", "examples").iterator(200):
        lease.check()
        asked = map(json.loads, _QUOTED.findall(prompt.rpartition("\n")[2]))
        shown = [*asked, *(example["text"] for example in examples)]
        is_unknown = pk in unused and not held.issuperset(map(text_key, shown))
        if is_unknown or any(map(is_marked, shown)):
            going.append(pk)
    return blank(calls.filter(pk__in=among(going)))


def _unused(calls: QuerySet[LLMCall]) -> QuerySet[LLMCall]:
    for relation in LLMCall._meta.get_fields(include_hidden=True):
        if isinstance(relation, ManyToOneRel):
            rows = relation.field.model._base_manager
            calls = calls.filter(~Exists(rows.filter(**{relation.field.name: OuterRef("pk")})))
    return calls


def _sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentences(text)]
