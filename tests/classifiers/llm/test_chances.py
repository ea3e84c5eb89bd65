import json
import math
import random

import pytest

from shortlist.classifiers.llm import Question
from shortlist.classifiers.llm.chances import LEAST_CHANCE, read_chances


def asking(*candidates):
    return Question("A text", candidates, (), "cicle", wants_chances=True)


def token(chosen, chances=None):
    """`chances` has the chosen token too. Tokens are text or bytes."""

    def entry(piece, chance):
        piece = piece if isinstance(piece, bytes) else piece.encode()
        text = piece.decode(errors="replace")
        return {"token": text, "bytes": list(piece), "logprob": math.log(chance)}

    chances = chances or {chosen: 0.9, "\n": 0.1}
    tops = [entry(*each) for each in chances.items()]
    return entry(chosen, chances[chosen]) | {"top_logprobs": tops}


def test_labels_that_begin_alike_are_told_apart_and_other_tokens_count_for_nothing():
    tokens = [
        token('{"label": "'),
        token("card", {"card": 0.4, "top": 0.1, "I": 0.5}),
        token("_lost", {"_lost": 0.6, "_late": 0.2, '"}': 0.2}),
        token('"}'),
    ]
    question = asking("card_lost", "card_late", "card", "top_up", "top_down", "fee")

    assert read_chances(question, "card_lost", tokens) == pytest.approx(
        {"card_lost": 0.48, "card_late": 0.16, "card": 0.16, "top_up": 0.1, "top_down": 0.1}
        | {"fee": LEAST_CHANCE}
    )


def test_a_token_may_hold_the_quote_or_part_of_a_character_and_thinking_is_passed_over():
    big, sky = "大".encode(), "天".encode()
    tokens = [
        token('Perhaps {"label": "天"}? '),
        token('{"label":'),
        token(b' "' + big[:2], {b' "' + big[:2]: 0.3, ' "x': 0.1, ' "': 0.6}),
        token(big[2:], {big[2:]: 0.5, sky[2:]: 0.25}),
        token('"}'),
    ]

    chances = read_chances(asking("大", "天", "x"), "大", tokens)

    assert chances == pytest.approx({"大": 0.5, "天": 0.25, "x": 0.25})


@pytest.mark.parametrize(
    "tokens",
    [
        None,
        [],
        "logprobs",
        [{"token": "a"}],
        [token('{"label": "'), token('b"}')],
        [token('{"label": "'), {"token": 'a"}', "logprob": 0, "top_logprobs": []}],
        [token('{"label": "'), token('a"}') | {"logprob": None}],
        [token('{"label": "'), token('a"}') | {"logprob": math.nan}],
    ],
)
def test_tokens_that_say_nothing_of_the_candidates_leave_only_the_vote(tokens):
    assert read_chances(asking("a", "b"), "a", tokens) is None


def test_chances_add_up_to_one_however_the_labels_are_cut():
    chance = random.Random(0)
    for _ in range(200):
        names = {"".join(chance.choices('ab"é ', k=chance.randint(1, 4))) for _ in range(5)}
        label, escaped = chance.choice(sorted(names)), chance.random() < 0.5
        replies = {
            name: json.dumps({"label": name}, ensure_ascii=escaped).encode() for name in names
        }
        tokens, at = [], 0
        while at < len(replies[label]):
            size = chance.randint(1, 4)
            pieces = {reply[at : at + size] for reply in replies.values()} - {b""} | {b"?"}
            chances = {piece: chance.uniform(0.01, 0.2) for piece in sorted(pieces)}
            tokens.append(token(replies[label][at : at + size], chances))
            at += size

        found = read_chances(asking(*names), label, tokens)

        assert found.keys() == names
        assert sum(found.values()) == pytest.approx(1, abs=1e-4)
