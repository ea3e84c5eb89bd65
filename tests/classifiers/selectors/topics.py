"""Generated texts whose words hint at their label, with enough noise to leave some in doubt."""

import random

WORDS = {
    "billing": ["invoice", "charged", "payment", "receipt", "price", "overcharge"],
    "delivery": ["parcel", "courier", "tracking", "shipped", "late", "address"],
    "login": ["password", "locked", "username", "reset", "code", "verify"],
    "returns": ["refund", "exchange", "broken", "size", "unwanted", "warranty"],
}
FILLER = ["hello", "urgent", "today", "order", "account", "thanks", "problem", "question"]


def topics(rows, seed=0):
    """Distinct texts, and labels in turn."""
    draw = random.Random(seed)
    every_word = [word for words in WORDS.values() for word in words]
    labels = [list(WORDS)[row % len(WORDS)] for row in range(rows)]
    texts = []
    for row, label in enumerate(labels):
        words = draw.sample(WORDS[label], 2) + draw.sample(every_word, 2)
        words += draw.sample(FILLER, draw.randint(1, 4))
        draw.shuffle(words)
        texts.append(" ".join(words) + f" ref{seed}x{row}")
    return texts, labels
