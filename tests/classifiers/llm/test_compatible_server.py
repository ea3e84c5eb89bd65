"""OpenAI-compatible servers, with a stand-in for those that cannot be run here."""

import socket
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from shortlist.classifiers.llm import Example, LLMRefused, Outage, network, open_server
from tests.classifiers.llm.test_server import QUESTION
from tests.stand_in import STAND_IN_LLM, CompatibleStandIn, StandIn, first_example

OUTSIDE = "203.0.113.7"  # reserved for documentation, and never connected to
CHANCES = {"delivery": 0.25, "refund": 0.75}


@pytest.fixture
def stand_in():
    with CompatibleStandIn(first_example) as stand_in:
        yield stand_in


@pytest.fixture
def server(stand_in):
    with closing(open_server(stand_in.url + "/", "ours")) as server:
        yield server


def ask(server, question=QUESTION, seconds=10):
    return server.ask(server.describe(STAND_IN_LLM), question, seconds)


def test_it_is_asked_with_the_token_a_schema_and_no_thinking(stand_in, server):
    answer = ask(server)
    assert (answer.label, answer.reply_tokens) == ("refund", 8)
    request = stand_in.answered[0].request
    assert request["chat_template_kwargs"]["enable_thinking"] is False
    assert (request["reasoning_effort"], request["temperature"]) == ("none", 0)
    assert stand_in.headers["Authorization"] == "Bearer ours"
    with pytest.raises(LLMRefused, match=f"does not have other. It has {STAND_IN_LLM}"):
        server.describe("other")


@pytest.mark.parametrize("fault", ["hang", "404", "500", "malformed"])
def test_a_broken_one_is_an_outage_that_does_not_blame_ollama(stand_in, server, fault):
    stand_in.fault = fault
    with pytest.raises(Outage, match=f"^The LLM server at {stand_in.url}"):
        ask(server, seconds=0.2)
    assert stand_in.calls <= 2  # The second is the harmless question.


def test_examples_are_dropped_until_they_fit(stand_in, server):
    stand_in.context_tokens, stand_in.bytes_per_token = 800, 1
    examples = tuple(Example(f"example {n} of many", "refund", 1) for n in range(200))
    assert 3 < len(ask(server, replace(QUESTION, examples=examples)).examples_shown) < 25


@pytest.mark.parametrize("kind", [StandIn, CompatibleStandIn])
def test_chances_are_read_where_they_are_given_and_done_without_elsewhere(kind):
    question = replace(QUESTION, wants_chances=True)
    with kind(first_example) as stand_in, closing(open_server(stand_in.url)) as server:
        assert ask(server, question).chances is None
        stand_in.chances = lambda _: CHANCES
        assert ask(server, question).chances == pytest.approx(CHANCES)
        stand_in.refuses = {"logprobs": (500, "Log probabilities are not supported")}
        answers = [ask(server, question) for _ in range(2)]
    assert [(answer.label, answer.chances) for answer in answers] == [("refund", None)] * 2
    assert stand_in.calls == 7  # One question and one harmless one were refused, and no more.


def test_only_the_fields_that_a_server_refuses_are_left_out(stand_in, server):
    stand_in.refuses = {"messages": (400, "Not today")}
    with pytest.raises(LLMRefused, match="400: Not today"):
        ask(server)
    stand_in.refuses = {"reasoning_effort": (400, "Input should be 'low', 'medium' or 'high'")}
    assert ask(server).label == "refund"
    assert {"chat_template_kwargs", "seed"} < set(stand_in.answered[-1].request)


def test_thinking_is_allowed_only_where_a_question_shows_it(stand_in, server):
    with pytest.raises(LLMRefused, match="cannot think"):
        server.describe(STAND_IN_LLM, thinking=True)
    stand_in.reply_fields = {"message": {"content": None, "reasoning_content": "Let me see"}}
    assert server.describe(STAND_IN_LLM, thinking=True).think is True
    assert stand_in.answered[-1].request["chat_template_kwargs"]["enable_thinking"] is True


def test_vllms_model_is_known_by_its_source_and_not_by_its_settings(stand_in, server):
    before = server.digests()
    stand_in.context_tokens = 2048
    assert server.digests() == before
    stand_in.models[STAND_IN_LLM] = "org/other"
    assert server.digests() != before


def test_lm_studios_model_is_known_by_its_quantisation_loaded_or_not(stand_in, server):
    stand_in.models = {STAND_IN_LLM: None, "embedder": None}
    stand_in.details[STAND_IN_LLM] = {"owned_by": "organization_owner"}
    model = {"key": STAND_IN_LLM, "quantization": {"name": "Q4_K_M"}, "size_bytes": 5000}
    models = [model, {"key": "embedder", "type": "embedding"}]
    stand_in.pages["/api/v1/models"] = 200, {"models": models}
    before = server.digests()
    assert list(before) == [STAND_IN_LLM]
    model["loaded_instances"] = [{"id": STAND_IN_LLM, "config": {"context_length": 4096}}]
    assert (server.digests(), server.describe(STAND_IN_LLM).num_ctx) == (before, 4096)
    model["quantization"] = {"name": "Q8_0"}
    assert server.digests() != before
    stand_in.pages["/api/v1/models"] = 503, {}
    with pytest.raises(Outage):
        server.digests()


def test_an_address_that_ends_in_openai_is_of_this_kind(stand_in):
    stand_in.base = "/v1beta/openai"
    with closing(open_server(stand_in.url + "/")) as server:
        assert ask(server).label == "refund"


def test_azures_llms_are_its_deployments(stand_in):
    stand_in.base, stand_in.models = "/openai/v1", {"gpt-4o": None, "o3": None}
    stand_in.details["gpt-4o"] = {"lifecycle_status": "generally-available"}
    page = "/openai/deployments?api-version=2023-03-15-preview"
    with closing(open_server(stand_in.url, "ours")) as server:
        stand_in.pages[page] = 401, {}
        before = server.digests()
        stand_in.pages[page] = 200, {"data": [{"id": "support"}, {"id": "gpt-4o"}]}
        assert server.llm_names() == ["gpt-4o", "support"]
        assert stand_in.headers["api-key"] == "ours"
        assert server.digests()["gpt-4o"] == before["gpt-4o"]
        assert server.ask(server.describe("support"), QUESTION, 10).label == "refund"


def test_a_schema_is_strict_unless_a_label_rules_that_out(stand_in, server):
    for label in ("Größe 5", '5" screen'):
        assert ask(server, replace(QUESTION, candidates=(label,), examples=())).label == label
    formats = [chat.request["response_format"] for chat in stand_in.answered]
    assert [each["json_schema"]["strict"] for each in formats] == [True, False]


def test_a_reply_that_loops_on_white_space_is_asked_for_without_the_schema(stand_in, server):
    def loops(request):
        looped = {"message": {"content": '{\n"label":' + " \n" * 40}, "finish_reason": "length"}
        free = {"message": {"content": '{"label": "delivery"}'}, "finish_reason": "stop"}
        return 200, {"choices": [looped if "response_format" in request else free]}

    stand_in.intercept = loops
    assert (ask(server).label, stand_in.calls) == ("delivery", 2)


@pytest.mark.parametrize(
    ("address", "is_own"),
    [
        *[(own, True) for own in ("::1", "10.1.2.3", "100.64.0.9", "fd00::1", "::ffff:10.0.0.1")],
        *[
            (far, False)
            for far in (OUTSIDE, f"::ffff:{OUTSIDE}", "2001:db8::1", "2002:cb00:7107::")
        ],
    ],
)
def test_which_addresses_are_the_operators_own(address, is_own):
    assert network.is_own(address) is is_own


def test_a_name_is_judged_again_at_each_connection(stand_in, server, monkeypatch):
    llm = server.describe(STAND_IN_LLM)
    monkeypatch.setattr(network, "resolve", lambda _: ["127.0.0.1", OUTSIDE])
    with closing(open_server(stand_in.url, allow_cloud=True)) as allowed:
        assert allowed.ask(llm, QUESTION, 10).label == "refund"
    monkeypatch.setattr(socket, "create_connection", lambda *_, **__: pytest.fail("connected"))
    with (
        closing(open_server(stand_in.url)) as guarded,
        pytest.raises(LLMRefused, match="SHORTLIST_ALLOW_CLOUD_LLMS"),
    ):
        guarded.ask(llm, QUESTION, 10)


def test_nothing_is_sent_if_the_connection_ends_elsewhere_than_the_name_led(
    stand_in, server, monkeypatch
):
    closed = []
    far = SimpleNamespace(
        setsockopt=lambda *_: None,
        getpeername=lambda: (OUTSIDE, 80),
        close=lambda: closed.append(1),
    )
    monkeypatch.setattr(socket, "create_connection", lambda *_, **__: far)
    with pytest.raises(LLMRefused, match=OUTSIDE):
        server.digests()
    assert closed
