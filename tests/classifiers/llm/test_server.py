"""The client against a stand-in, for what a real server does only when something is wrong."""

import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace

import pytest

from shortlist.classifiers.llm import (
    LLM,
    Example,
    LLMRefused,
    OllamaServer,
    Outage,
    Question,
    request_key,
)
from tests.stand_in import STAND_IN_EMBEDDER, STAND_IN_LLM, StandIn, first_example

QUESTION = Question("my parcel", ("delivery", "refund"), (Example("x", "refund", 1),), "cicle")


@pytest.fixture
def stand_in():
    with StandIn(first_example) as stand_in:
        yield stand_in


@pytest.fixture
def server(stand_in):
    with closing(OllamaServer(stand_in.url)) as server:
        yield server


def ask(server, question=QUESTION, timeout_seconds=10):
    return server.ask(server.describe("stand-in"), question, timeout_seconds)


def test_the_request_overrides_every_harmful_default(stand_in, server):
    assert ask(server).label == "refund"
    request = stand_in.answered[0].request
    assert [request[name] for name in ("stream", "think", "truncate", "shift")] == [False] * 4
    assert request["format"]["properties"]["label"]["enum"] == ["delivery", "refund"]
    expected = {"temperature": 0, "repeat_penalty": 1, "presence_penalty": 0, "num_ctx": 8192}
    assert expected.items() <= request["options"].items()


@pytest.mark.parametrize("fault", ["hang", "404", "500", "503", "malformed"])
def test_a_broken_server_is_an_outage_and_never_an_answer(stand_in, server, fault):
    stand_in.fault = fault
    with pytest.raises(Outage, match=stand_in.url):
        ask(server, timeout_seconds=0.2)


@pytest.mark.parametrize("message", [None, {}, {"content": 3}, "text"])
def test_json_of_the_wrong_shape_is_an_outage(stand_in, server, message):
    stand_in.reply_fields = {"message": message}
    with pytest.raises(Outage, match="malformed"):
        ask(server)


def test_the_same_client_carries_on_when_the_server_returns(stand_in, server):
    ask(server)
    stand_in.stop()
    with pytest.raises(Outage, match="cannot be reached"):
        ask(server)
    stand_in.start()
    assert ask(server).label == "refund"


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"message": {"content": '{"label": "Refund"}'}}, "not one of the candidates"),
        ({"message": {"content": '{"label": ["refund"]}'}}, "not JSON with a label"),
        ({"message": {"content": "It is a refund.\0"}}, "not JSON with a label"),
        ({"done_reason": "length"}, "ran out of tokens"),
        ({"done": False}, "stopped before"),
    ],
)
def test_a_bad_reply_is_kept_but_gives_no_label(stand_in, server, fields, problem):
    stand_in.reply_fields = fields
    answer = ask(server)
    assert answer.label is None
    assert problem in answer.problem
    assert "efund" in answer.reply
    assert "\0" not in answer.reply


def test_examples_are_dropped_until_the_server_accepts_the_prompt(stand_in, server):
    stand_in.context_tokens, stand_in.bytes_per_token = 600, 1
    examples = tuple(Example(f"example {n} of many", "refund", 1) for n in range(200))
    answer = ask(server, replace(QUESTION, examples=examples))
    assert stand_in.calls > 1
    assert 3 < len(answer.examples_shown) < 20
    assert answer.examples_shown == list(range(len(stand_in.answered[0].examples)))
    assert stand_in.answered[0].text == QUESTION.text


@pytest.mark.parametrize(("words", "calls"), [(10_000, 1), (200_000, 0)])
def test_a_text_that_cannot_fit_is_not_shortened(stand_in, server, words, calls):
    answer = ask(server, replace(QUESTION, text="word " * words))
    assert (answer.label, stand_in.calls, stand_in.answered) == (None, calls, [])
    assert "8,192-token context" in answer.problem


@pytest.mark.parametrize("name", ["big:cloud", "big:120b-cloud", "innocent:latest"])
def test_cloud_models_are_refused_unless_allowed(stand_in, server, name):
    stand_in.models[name] = "f" * 64
    stand_in.details["innocent:latest"] = {"remote_host": "https://cloud.example"}
    assert name not in server.digests()
    with pytest.raises(LLMRefused, match="cloud"):
        server.describe(name)
    with pytest.raises(LLMRefused, match="cloud"):
        server.embed(name, ["private"])
    with closing(OllamaServer(stand_in.url, allow_cloud=True)) as allowed:
        assert allowed.describe(name).digest == "f" * 64


def test_a_stored_cloud_model_is_refused_before_any_text_is_sent(stand_in, server):
    with pytest.raises(LLMRefused, match="cloud"):
        server.ask(LLM("big:cloud", "f", "big:cloud"), QUESTION, 1)
    assert stand_in.headers == {}


def test_only_pulled_completion_models_can_be_chosen(server):
    assert server.llm_names() == [STAND_IN_LLM]
    with pytest.raises(LLMRefused, match="cannot write text"):
        server.describe(STAND_IN_EMBEDDER)
    with pytest.raises(LLMRefused, match="--llm absent:1b"):
        server.describe("absent:1b")


def test_a_server_that_would_cut_prompts_is_refused(stand_in, server):
    stand_in.version = "0.12.5"
    with pytest.raises(LLMRefused, match=r"Upgrade it to 0\.12\.6"):
        server.describe(STAND_IN_LLM)
    with pytest.raises(LLMRefused, match="Upgrade"):  # It takes no calls in a pool either.
        server.digests()
    stand_in.version = "0.12.6"
    assert ask(server).label == "refund"


def test_a_load_outlasts_the_callers_who_gave_up_on_it(stand_in, server):
    stand_in.load_seconds, llm = 0.5, server.describe(STAND_IN_LLM)
    for _ in range(2):
        with pytest.raises(Outage, match="has not loaded"):
            server.ask(llm, QUESTION, 0.01)
    while not stand_in.loaded:
        time.sleep(0.02)
    assert stand_in.calls == 0
    assert [ask(server).label for _ in range(2)] == ["refund"] * 2
    assert stand_in.loads == 1


@pytest.mark.parametrize(
    ("thinking", "label", "problem"),
    [
        ('Maybe {"label": "refund"}, or maybe not.', None, "The LLM thought, but gave no reply."),
        ('{"label": "refund"}', "refund", ""),
    ],
)
def test_an_empty_reply_counts_only_if_its_thinking_is_just_the_answer(
    stand_in, server, thinking, label, problem
):
    stand_in.reply_fields = {"message": {"content": "", "thinking": thinking}}
    answer = ask(server)
    assert (answer.label, answer.problem, answer.reply) == (label, problem, thinking)


def test_stored_replies_keep_their_keys():
    key = request_key(LLM("a", "d" * 64, "a:latest"), QUESTION)
    assert key == "fa82f56609cc6996477732577ca3361652f277f15db8163f747b62a0eafbaecd"


def test_a_model_that_must_think_gets_tokens_for_it(stand_in, server):
    stand_in.details[STAND_IN_LLM] = {
        "capabilities": ["completion", "thinking"],
        "model_info": {"general.architecture": "gptoss"},
    }
    ask(server)
    request = stand_in.answered[0].request
    assert request["think"] == "low"
    assert request["options"]["num_predict"] > 2000


def test_only_the_operators_token_is_sent(stand_in, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", "for-the-cloud")
    for token, header in [("", None), ("ours", "Bearer ours")]:
        with closing(OllamaServer(stand_in.url, token)) as server:
            for call in (server.digests, server.details, lambda: server.embed("stand-in", ["a"])):
                call()
                assert stand_in.headers.get("Authorization") == header


def test_the_ollama_package_ignores_the_environment(stand_in):
    program = (
        "import os; from shortlist.classifiers.llm import OllamaServer;"
        f"OllamaServer('{stand_in.url}').embed('stand-in', ['a']); print(os.environ['OLLAMA_HOST'])"
    )
    with StandIn() as proxy:
        environment = {
            "OLLAMA_HOST": "::1,http://127.0.0.1:1",
            "HTTP_PROXY": proxy.url,
            "ALL_PROXY": proxy.url.replace("http", "socks5"),
        }
        printed = subprocess.check_output([sys.executable, "-c", program], env=environment)
    assert (printed.decode().strip(), proxy.headers) == (environment["OLLAMA_HOST"], {})


@pytest.mark.parametrize(
    ("lines", "error"),
    [(b'{"error": "no such model"}', LLMRefused), (b'{"status": "pulling"}', Outage)],
)
def test_a_pull_that_does_not_end_well_says_so(stand_in, server, lines, error):
    stand_in.respond = lambda *_: (200, b'{"status": "pulling", "total": 9}\n' + lines)
    steps = server.pull("tiny")
    assert next(steps) == ("pulling", 0, 9)
    with pytest.raises(error, match="tiny"):
        list(steps)


def test_embedding_gives_one_vector_a_text_across_batches(server):
    vectors = server.embed(STAND_IN_EMBEDDER, [f"text {n}" for n in range(70)] + ["", "text 0"])
    assert vectors.shape == (72, 64)
    assert (vectors[0] == vectors[-1]).all()


@pytest.mark.parametrize(
    ("address", "url"),
    [
        ("gpu1", "http://gpu1:11434"),
        ("::1", "http://[::1]:11434"),
        ("[::1]:80", "http://[::1]"),
        ("http://fd00::2/ollama", "http://[fd00::2]/ollama"),
        (":8080", "http://127.0.0.1:8080"),
        ("https://gpu1/ollama/", "https://gpu1/ollama"),
    ],
)
def test_addresses_are_read_as_ollama_reads_them(address, url):
    assert OllamaServer(address).url == url


@pytest.mark.parametrize("address", ["", "ftp://gpu1", "gpu1:port", "https://me:secret@gpu1"])
def test_a_bad_address_names_the_setting(address):
    with pytest.raises(LLMRefused, match="OLLAMA_HOST"):
        OllamaServer(address)
