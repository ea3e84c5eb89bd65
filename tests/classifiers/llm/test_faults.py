"""Telling a fault of one text from a refused field, and both from a server that is down."""

import time
from dataclasses import replace
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from shortlist.classifiers.llm import Example, LLMRefused, Outage
from shortlist.classifiers.llm import server as server_module
from shortlist.library import llm as library
from tests.classifiers.llm import test_compatible_server as compatible
from tests.classifiers.llm.test_server import QUESTION
from tests.stand_in import STAND_IN_LLM, failing_on

ask, server, stand_in = compatible.ask, compatible.server, compatible.stand_in
RUDE = replace(QUESTION, text="a rude word")
OPTIONAL = {"temperature", "seed", "max_tokens", "reasoning_effort", "presence_penalty"}


def error(message, **more):
    return {"error": {"message": message, **more}}


FAULTS_OF_A_TEXT = [
    (500, error("The output does not match the expected peg-native format"), "peg-native"),
    (400, error("The prompt was filtered", code="content_filter"), "was filtered"),
    (403, error("Your input was flagged", code=403), "was flagged"),
    (400, [error("Its temperature and seed are rude")], "are rude"),
    (200, error("Provider returned error", code=502), "502: Provider returned error"),
    (200, {"choices": [error("Cut off") | {"finish_reason": "error"}]}, "Cut off"),
    (200, {"choices": [{"message": {}, "finish_reason": "content_filter"}]}, "content_filter"),
    (200, {"choices": []}, "broken"),
]


@pytest.fixture
def clock(monkeypatch):
    """The client's time, which passes only when a test or a pause moves it."""
    clock = SimpleNamespace(now=0.0, pauses=[])

    def sleep(seconds):
        clock.pauses.append(seconds)
        clock.now += seconds

    monkeypatch.setattr(server_module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(library, "time", SimpleNamespace(sleep=sleep))
    return clock


def in_turn(*responses):
    left = list(responses)
    return lambda _: left.pop(0) if left else None


@pytest.mark.parametrize(("status", "body", "cause"), FAULTS_OF_A_TEXT)
def test_a_fault_of_one_text_costs_only_that_text(stand_in, server, status, body, cause):
    stand_in.intercept = failing_on("rude", status, body)

    answer = ask(server, RUDE)

    assert answer.label is None
    assert "failed on this text" in answer.problem
    assert cause in answer.reply
    assert RUDE.text in answer.prompt  # An erasure finds the call by it.
    as_example = ask(server, replace(QUESTION, examples=(Example(RUDE.text, "refund", 1),)))
    assert (as_example.label in QUESTION.candidates, as_example.examples_shown) == (True, [])
    assert ask(server).examples_shown == [0]
    assert set(stand_in.answered[-1].request) > OPTIONAL


@pytest.mark.parametrize(("status", "body", "cause"), FAULTS_OF_A_TEXT)
def test_the_same_fault_on_every_text_is_the_servers(stand_in, server, status, body, cause):
    stand_in.intercept = lambda _: (status, body)
    with pytest.raises(LLMRefused if 400 <= status < 500 else Outage, match=stand_in.url):
        ask(server)


@pytest.mark.parametrize(
    ("status", "body", "raised"),
    [
        (401, error("Incorrect API key"), LLMRefused),
        (200, error("Insufficient credits", code=402), LLMRefused),
        (200, error("Rate limited", code=429), Outage),
        (504, b"Gateway Timeout", Outage),
        (400, {"error": "Model unloaded."}, Outage),
        (400, error('Failed to load model "a". Reduce its context length.'), Outage),
    ],
)
def test_some_faults_are_never_a_texts(stand_in, server, status, body, raised):
    stand_in.intercept = failing_on("rude", status, body)
    with pytest.raises(raised):
        ask(server, RUDE)
    assert stand_in.calls == 1


def test_a_server_that_dies_between_two_tries_costs_no_text(stand_in, server):
    stand_in.intercept = in_turn((500, {}), None, (500, {}), None, (500, {}), (500, {}))
    with pytest.raises(Outage):
        ask(server)


def test_a_gateways_cache_cannot_vouch_for_a_dead_server(stand_in, server):
    stand_in.intercept = failing_on("rude", 500, {})
    ask(server, RUDE)
    cached = [chat.request["messages"] for chat in stand_in.answered]
    stand_in.intercept = lambda request: None if request["messages"] in cached else (500, {})
    with pytest.raises(Outage):
        ask(server)


def test_a_slow_failure_is_not_repeated_into_the_deadline(stand_in, server, clock):
    def fails_slowly(request):
        if response := failing_on("rude", 500, {})(request):
            clock.now += 100
        return response

    stand_in.intercept = fails_slowly
    assert (ask(server, RUDE, seconds=180).label, stand_in.calls) == (None, 2)


def test_lm_studios_overflow_shortens_the_prompt(stand_in, server):
    overflow = {"error": "Cannot truncate prompt with n_keep (4270) >= n_ctx (4096)"}
    stand_in.intercept = failing_on("example 9", 400, overflow)
    examples = tuple(Example(f"example {n}", "refund", 1) for n in range(10))
    assert 5 < len(ask(server, replace(QUESTION, examples=examples)).examples_shown) < 10


@pytest.mark.parametrize("times", [1, 2, 7])
def test_a_passing_refusal_changes_no_later_request(stand_in, server, times):
    stand_in.intercept = in_turn(*[(400, error("Not just now"))] * times)
    assert ask(server).examples_shown == [0]
    assert set(stand_in.answered[-1].request) > OPTIONAL


def reasoning_model(request):
    for name in ("repeat_penalty", "repetition_penalty", "chat_template_kwargs"):
        if name in request:
            return 400, error(f"Unknown parameter: '{name}'.")
    if "max_tokens" in request:
        return 400, error("'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    for name in ("presence_penalty", "frequency_penalty"):
        if name in request:
            return 400, error("This is not supported with this model.", param=name)
    if request.get("reasoning_effort") == "none":
        return 400, error("'reasoning_effort' does not support 'none' with this model.")
    if "temperature" in request:
        return 400, error("The temperature must be 1, unless reasoning_effort is 'none'.")
    return None


def test_a_reasoning_model_is_asked_in_its_own_terms(stand_in, server):
    stand_in.intercept = reasoning_model
    assert ask(server).examples_shown == [0]
    calls = stand_in.calls
    assert (ask(server).label, stand_in.calls) == ("refund", calls + 1)
    request = stand_in.answered[-1].request
    assert (request["reasoning_effort"], request["seed"]) == ("low", 0)
    assert request["max_completion_tokens"] > 2000


@pytest.mark.parametrize(
    ("status", "words"),
    [(500, "It does not support parameters: {'frequency_penalty': 0}"), (400, "Bad request")],
)
def test_a_refused_field_is_left_out_for_a_while(stand_in, server, clock, status, words):
    stand_in.refuses = {"frequency_penalty": (status, words)}
    assert ask(server).label == "refund"
    assert OPTIONAL - set(stand_in.answered[-1].request) == {"presence_penalty"}
    stand_in.refuses, clock.now = {}, clock.now + 3601
    ask(server)
    assert set(stand_in.answered[-1].request) > OPTIONAL


@pytest.mark.parametrize("as_date", [False, True])
def test_nothing_is_asked_before_retry_after(stand_in, server, clock, as_date):
    after = formatdate(time.time() + 600, usegmt=True) if as_date else "600"
    stand_in.intercept = in_turn((429, error("Slow down"), {"Retry-After": after}))
    for cause in ("Slow down", "asked for a pause"):
        with pytest.raises(Outage, match=cause):
            ask(server)
    assert stand_in.calls == 1
    clock.now += 601
    assert ask(server).label == "refund"


def test_the_library_waits_as_told_and_goes_on_past_a_failed_text(stand_in, clock):
    llm = library.find_llm(STAND_IN_LLM, stand_in.url)
    with library.asking(llm, stand_in.url) as ask_all:
        stand_in.intercept = failing_on("rude", 403, error("Flagged"))
        assert [answer.label for answer in ask_all([RUDE, QUESTION])] == [None, "refund"]
        stand_in.intercept = in_turn((429, {}, {"Retry-After": "40"}))
        assert ask_all([replace(QUESTION, text="soon")])[0].label == "refund"
        stand_in.intercept = in_turn((503, {}, {"Retry-After": "3000"}))
        with pytest.raises(Outage, match="ends in 3,000 s"):
            ask_all([replace(QUESTION, text="much later")])
    assert clock.pauses == [40]
