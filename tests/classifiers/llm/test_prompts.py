import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shortlist.classifiers.llm import LLM, Example, Question, build_prompt, ollama_tag, request_key
from shortlist.classifiers.llm.names import llm_name
from shortlist.classifiers.llm.prompts import example_costs, examples_within, quote

EXAMPLES = (
    Example("where is my parcel", "delivery", 0.9),
    Example("parcel is late", "delivery", 0.8),
    Example("money back please", "refund", 0.3),
    Example("I want a refund", "refund", 0.2),
)
QUESTION = Question("my parcel", ("delivery", "refund"), EXAMPLES, "cicle", {"refund": "Repay"})


def test_constant_text_comes_first_and_the_query_last():
    lines = build_prompt(QUESTION).split("\n")
    assert lines[3:5] == ['Labels: "delivery", "refund"', '"refund" means "Repay"']
    assert lines[7] == '"where is my parcel" => "delivery"'
    assert lines[-1] == '"my parcel" =>'


def test_meta_sel_numbers_its_examples_and_leaves_the_last_label_blank():
    lines = build_prompt(replace(QUESTION, style="meta-sel")).split("\n")
    assert lines[8] == '2. Text: "parcel is late" Label: "delivery"'
    assert lines[-1] == 'Text: "my parcel" Label:'


@settings(derandomize=True, deadline=None)
@given(st.text() | st.text('"\\\n\u2028<|>[]INST/{}'))
def test_any_text_stays_on_one_line_and_can_be_read_back(text):
    quoted = quote(text)
    assert len(quoted.splitlines()) == 1
    assert json.loads(quoted) == text


@pytest.mark.parametrize("token", ["<|im_end|>", "</s>", "<start_of_turn>", "[INST]", "[img-0]"])
def test_control_tokens_in_a_text_do_not_reach_the_tokeniser(token):
    question = Question(token, (token,), (Example(token, token, 1),), "cicle", {token: token})
    assert token not in build_prompt(question)


def test_every_label_keeps_an_example_before_any_keeps_two():
    costs = example_costs(QUESTION)
    assert examples_within(QUESTION, costs[0] + costs[2]) == [0, 2]


def test_one_long_example_does_not_crowd_out_the_others():
    question = replace(QUESTION, examples=(Example("word " * 999, "refund", 1), *EXAMPLES))
    assert examples_within(question, 100) == [1, 2, 3, 4]


def test_the_key_follows_the_request_and_the_weights_but_not_the_name():
    llm = LLM("a", "digest", "a:latest")
    key = request_key(llm, QUESTION)
    rescored = tuple(replace(example, similarity=0) for example in EXAMPLES)
    assert request_key(LLM("b", "digest", "b:latest"), replace(QUESTION, examples=rescored)) == key
    others = {
        request_key(replace(llm, digest="other"), QUESTION),
        request_key(replace(llm, num_ctx=512), QUESTION),
        request_key(llm, replace(QUESTION, examples=EXAMPLES[::-1])),
        request_key(llm, replace(QUESTION, descriptions={})),
    }
    assert len(others | {key}) == 5


@pytest.mark.parametrize(
    ("name", "tag"),
    [("qwen3:8b", "qwen3:8b"), ("hf:Org/Tiny-1.7B", "hf-import/Org/Tiny-1.7B:latest")],
)
def test_names_and_tags_translate_both_ways(name, tag):
    assert (ollama_tag(name), llm_name(tag)) == (tag, name)
