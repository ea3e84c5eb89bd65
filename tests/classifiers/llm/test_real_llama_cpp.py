from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from shortlist import programs
from shortlist.classifiers.llm import Example, LLMRefused, Question, open_server
from shortlist.home import home
from shortlist.local.processes import Service, answers, free_port

pytestmark = pytest.mark.real_llm


@contextmanager
def llama_cpp(file, context):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    program = programs.install("llama.cpp", build="cpu*") / "llama-server"
    options = f"--alias tiny --port {port} --ctx-size {context} --parallel 1 --threads 1"
    command = [program, "--model", file, *options.split(), "--no-warmup", "--api-key", "ours"]
    with (
        Service("llama.cpp", command, home(), is_ready=lambda: answers(f"{url}/health")),
        closing(open_server(f"{url}/v1", "ours")) as server,
    ):
        yield server


def test_it_answers_within_its_context_and_is_known_again_after_a_restart(tiny_gguf, tmp_path):
    with llama_cpp(tiny_gguf, 256) as server:
        llm = server.describe("tiny")
        assert (server.llm_names(), llm.num_ctx) == (["tiny"], 256)
        assert "parameters 134,515,008" in server.details().identified_by["tiny"]

        label = '"hi" <b> a\\b 返金'
        assert server.ask(llm, Question("Say hello.", (label,), (), "cicle"), 120).label == label

        # Each digit is a token, so the estimate is far too low and the server has to object.
        examples = tuple(Example("1234567890" * 4, "number", 1) for _ in range(8))
        question = Question("42", ("number", "word"), examples, "cicle", wants_chances=True)
        answer = server.ask(llm, question, 120)
        assert 0 < len(answer.examples_shown) < 5
        assert answer.prompt_tokens <= 256
        assert max(answer.chances, key=answer.chances.get) == answer.label
        too_long = replace(question, text="1234567890" * 40)
        assert "do not fit" in server.ask(llm, too_long, 120).problem

        with pytest.raises(LLMRefused, match="cannot think"):
            server.describe("tiny", thinking=True)
        with closing(open_server(server.url)) as stranger, pytest.raises(LLMRefused, match="401"):
            stranger.digests()

    with llama_cpp(tiny_gguf, 512) as restarted:
        assert restarted.digests() == {"tiny": llm.digest}
    (other := tmp_path / "other.gguf").symlink_to(tiny_gguf)
    with llama_cpp(other, 256) as swapped:
        assert swapped.digests()["tiny"] != llm.digest
