import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shortlist.classifiers.data.tags import join_tags
from shortlist.classifiers.llm import Answer, Question, reasoning_of
from shortlist.classifiers.llm.replies import Reply, check_reply


def label_in(content, candidates=("delivery", "refund"), style="cicle"):
    question = Question("my parcel", candidates, (), style)
    return check_reply(question, Reply(content, "", "stop", 1, 1))[0]


@pytest.mark.parametrize(
    "content",
    [
        '```json\n{"label": "refund"}\n```',
        'It is not about delivery.\n{\n  "label": "refund"\n}\nHope that helps!',
        '{"label": "refund"} {"label": "refund"}',
        '<think>Or {"label": "delivery"}?</think>{"label": "refund"}',
        'Or {"label": "delivery"}? No.</think>\n\nrefund',
        '"refund"',
        "```\nrefund\n```",
    ],
)
def test_an_unambiguous_reply_gives_its_label(content):
    assert label_in(content) == "refund"


@pytest.mark.parametrize(
    "content",
    [
        "",
        '{"label": "refund"} or {"label": "delivery"}',
        '<think>Perhaps {"label": "refund"}',
        "Not a refund",
        '```json\n{"label": "other"}\n```',
        pytest.param('{"a":' * 100_000, id="endless"),
    ],
)
def test_any_other_reply_gives_none(content):
    assert label_in(content) is None


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(['{"', "}", "```", "</think>", "<think>", "\\", "é"]), min_size=1))
def test_no_label_is_mistaken_for_what_surrounds_a_reply(parts):
    label = "".join(parts)
    reply = json.dumps({"label": label})
    assert label_in(reply, (label, "x")) == label_in(f"```json\n{reply}\n```", (label,)) == label


def test_tags_and_reasoning_are_read_from_a_fence_too():
    assert label_in('```json\n{"labels": ["refund"]}\n```', style="tags") == join_tags(["refund"])
    assert reasoning_of(Answer("a", reply='```{"reasoning": "Late.", "label": "a"}```')) == "Late."
