"""What a chat request can give up for a server that refuses it, and how to find what it must."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from shortlist.classifiers.llm.faults import Unanswered
from shortlist.classifiers.llm.replies import Reply

Request = dict[str, Any]


@dataclass(frozen=True)
class Concession:
    named_by: str  # This pattern finds a refusal that asks for it.
    without: tuple[str, ...] = ()
    renamed: Mapping[str, str] = field(default_factory=dict)
    changed: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)  # from, to

    def applied_to(self, request: Request) -> Request:
        changed = {name: to for name, (was, to) in self.changed.items() if request.get(name) == was}
        kept = (request | changed).items()
        return {self.renamed.get(name, name): x for name, x in kept if name not in self.without}


NO_CHANCES = Concession(r"log.?prob", without=("logprobs", "top_logprobs"))
# What matters least to an answer comes first.
COMPATIBLE = (
    Concession(r"penalt", without=("repeat_penalty", "repetition_penalty")),
    Concession(r"penalt", without=("presence_penalty", "frequency_penalty")),
    Concession(r"\bseed\b", without=("seed",)),
    Concession(r"max_(completion_)?tokens", renamed={"max_tokens": "max_completion_tokens"}),
    # A model that cannot stop thinking would think at length if it were given no level.
    Concession(
        r"reasoning.effort.{0,200}\b(none|low)", changed={"reasoning_effort": ("none", "low")}
    ),
    Concession(r"reasoning.effort", without=("reasoning_effort",)),
    Concession(r"chat_template|enable_thinking", without=("chat_template_kwargs",)),
    NO_CHANCES,
    Concession(r"temperature", without=("temperature",)),
)


def conceded(request: Request, concessions: Sequence[Concession]) -> Request:
    for concession in concessions:
        request = concession.applied_to(request)
    return request


def negotiate(
    send: Callable[[Request], Reply],
    request: Request,
    made: Sequence[Concession],
    possible: Sequence[Concession],
) -> tuple[Reply, list[Concession]]:
    """Give up more of a request until it is answered. Gives the reply, and all that it took.

    The request must hold no user's text, because a refusal that quotes one could name any field.
    """
    needed, guessed = list(made), []
    while True:
        body = conceded(request, needed)
        try:
            reply = send(body)
            break
        except Unanswered as refusal:
            useful = [each for each in possible if each.applied_to(body) != body]
            if named := _first_named(useful, refusal):
                needed.append(named)
            elif useful and _is_bad_request(refusal):
                needed.append(useful[0])
                guessed.append(useful[0])
            else:
                raise
    # A guess stands only if the server refuses the field once more, now that it is known to answer.
    for guess in guessed:
        fewer = [each for each in needed if each != guess]
        try:
            reply, needed = send(conceded(request, fewer)), fewer
        except Unanswered as refusal:
            if not _is_bad_request(refusal):
                raise
    return reply, needed


def _first_named(concessions: Sequence[Concession], refusal: Unanswered) -> Concession | None:
    """A refusal names its cause first, and may go on to explain it by other fields."""
    body = refusal.fault.body if refusal.fault else ""
    found = [(re.search(each.named_by, body, re.IGNORECASE), each) for each in concessions]
    places = [(match.start(), each) for match, each in found if match]
    return min(places, key=lambda place: place[0])[1] if places else None


def _is_bad_request(refusal: Unanswered) -> bool:
    return refusal.fault is not None and refusal.fault.status in (400, 422)
