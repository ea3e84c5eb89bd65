"""Taking texts out of what an LLM was asked in labellings."""

from shortlist.platform.llm.llm_calls import blank
from shortlist.platform.models import Dataset, LLMCall, Vote
from shortlist.platform.models.queries import among


def remove_texts(dataset: Dataset, keys: set[int]) -> None:
    """Erase the texts from votes, whose prompts cut them too short for a search to find."""
    votes = Vote.objects.filter(consultation__labelling__dataset=dataset)
    own = votes.filter(text_key__in=among(keys))
    calls: list[int | None] = list(own.values_list("call", flat=True))
    own.delete()
    for vote in votes:
        if (others := [each for each in vote.examples if each[0] not in keys]) != vote.examples:
            votes.filter(pk=vote.pk).update(examples=others)
            calls.append(vote.call_id)
    blank(LLMCall.objects.filter(pk__in=among(filter(None, calls))))
