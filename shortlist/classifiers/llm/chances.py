"""The LLM's probability for each candidate, from the log-probabilities of its reply's tokens.

Servers give the likeliest alternatives to each token, before any grammar has ruled some out. So we
follow the label that was written. Wherever another token would have begun other candidates, those
get its share. Candidates that begin alike, and are not followed, share it equally.
"""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from shortlist.classifiers.llm.questions import Question

TOP_TOKENS = 20  # the most that Ollama and OpenAI's protocol allow
LEAST_CHANCE = 1e-6
LABEL_BEGINS = re.compile(rb'"label"\s*:\s*"')

Token = Mapping[str, Any]


def read_chances(question: Question, label: str | None, tokens: Any) -> dict[str, float] | None:
    """The LLM's probability for each candidate, if they can be read from its reply.

    They can if the `tokens` spell out a reply with this label, and have alternatives.
    """
    if label is None or not question.wants_chances or not tokens:
        return None
    try:
        return _follow(question.candidates, label, tokens)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return None  # They are an extra: the vote stands without them.


def _follow(
    candidates: Sequence[str], label: str, tokens: Sequence[Token]
) -> dict[str, float] | None:
    reply = b"".join(map(_bytes, tokens))
    start = [match.end() for match in LABEL_BEGINS.finditer(reply)][-1]  # thinking comes first
    if not reply.startswith(_spellings(label), start):
        return None
    ways = {name: [reply[:start] + end for end in _spellings(name)] for name in candidates}
    chances, left, written = dict.fromkeys(candidates, 0.0), 1.0, b""
    for token in tokens:
        before, written = written, written + _bytes(token)
        if len(written) <= start:
            continue
        if len(ways) == 1:
            break
        if len(token["top_logprobs"]) < 2:
            return None
        others = {_bytes(each): math.exp(each["logprob"]) for each in token["top_logprobs"]}
        forks = [
            (chance, names)
            for other, chance in others.items()
            if other != _bytes(token)
            and len(before + other) > start
            and (names := _begun_by(before + other, ways))
        ]
        own = math.exp(token["logprob"])
        total = own + sum(chance for chance, _ in forks)
        for chance, names in forks:
            for name in names:
                chances[name] += left * chance / total / len(names)
        left *= own / total
        ways = {name: ways[name] for name in _begun_by(written, ways)}
    chances[label] += left
    if not all(map(math.isfinite, chances.values())):
        return None
    return {name: max(round(chance, 8), LEAST_CHANCE) for name, chance in chances.items()}


def _bytes(token: Token) -> bytes:
    """A token can be part of a character, which its text cannot show."""
    return bytes(token.get("bytes") or token["token"].encode())


def _spellings(label: str) -> tuple[bytes, ...]:
    """The ways to write a label as the rest of a JSON string, with the quote that ends it."""
    return tuple(json.dumps(label, ensure_ascii=escaped)[1:].encode() for escaped in (False, True))


def _begun_by(written: bytes, ways: Mapping[str, Sequence[bytes]]) -> list[str]:
    return [
        name
        for name, replies in ways.items()
        if any(reply.startswith(written) or written.startswith(reply) for reply in replies)
    ]
