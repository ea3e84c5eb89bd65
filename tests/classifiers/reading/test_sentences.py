import random
from itertools import pairwise

import pytest

from shortlist.classifiers.reading import sentences
from shortlist.classifiers.reading.sentences import LONGEST

WRAPPED = "I ordered a new card three weeks ago and was told that it\r\nwould come soon."


@pytest.mark.parametrize(
    "expected",
    [
        ["It is lost.", "why?!", 'He said "wait."', "So I did"],
        ["Dr. Lee paid 3.50 for E. coli tests (e.g. lot No. 4) at x.example.", "It cost 5.", "Ok"],
        ["1. Open the U.S. page.", WRAPPED],
        ["我的卡丢了。", "怎么办？！", "「助けて。」", "أين بطاقتي؟", "कार्ड खो गया।", "ጠፋ።"],
        ["word " * 30 + "and,", "more " * 29 + "more"],
        ["卡" * 50 + "，", "丢" * 50],
    ],
)
def test_sentences_end_at_stops_and_long_ones_at_pauses(expected):
    text = ("" if expected[0][0] in "我卡" else " ").join(expected)
    assert [text[start:end] for start, end in sentences(text)] == expected


def test_sentences_end_with_their_lines():
    assert sentences(" Hi,  \r\n\r\ncard lost\nbye\n") == [(1, 4), (10, 19), (20, 23)]


def test_the_spans_hold_all_of_the_text_but_its_spacing():
    draw = random.Random(0)
    pieces = [*"ab .!?,。\n\r\t\u2028\x85\0\ud800”ि", "e.g.", "word " * 30]
    pieces += [each * 150 for each in " 卡.ि\n"]
    for _ in range(1_500):
        text = "".join(draw.choices(pieces, k=draw.randint(0, 12)))
        spans = sentences(text)
        found = [text[start:end] for start, end in spans]
        assert all(0 < len(each) <= LONGEST and each == each.strip() for each in found)
        assert all(before[1] <= after[0] for before, after in pairwise(spans))
        assert "".join("".join(found).split()) == "".join(text.split())
