"""GGUF files for --llm. A real Ollama imports files that have metadata and no weights."""

import os
import struct
from contextlib import closing

import httpx
import pytest

from shortlist.classifiers.llm import LLMRefused, OllamaServer, ollama_tag
from shortlist.classifiers.llm.names import llm_name
from shortlist.cli import llms
from shortlist.local import StartError, hub_llms
from shortlist.local.chat_template import ollama_template
from shortlist.local.ollama import ollama, provide_llm
from shortlist.local.processes import free_port
from tests.stand_in import STAND_IN_LLM, CompatibleStandIn, StandIn

TURN = "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}<|bot|>"
THINKER = TURN + "{% if not enable_thinking %}<think></think>{% endif %}"
FILES = [f"m-{each}.gguf" for each in ("BF16", "Q2_K", "Q4_K_M", "Q8_0", "Q6_K-00001-of-00002")]


def write_gguf(path, template=TURN):
    def text(value):
        return struct.pack("<Q", len(value.encode())) + value.encode()

    metadata = {"general.architecture": "llama", "tokenizer.chat_template": template}
    pairs = b"".join(text(key) + struct.pack("<I", 8) + text(v) for key, v in metadata.items())
    content = b"GGUF" + struct.pack("<IQQ", 3, 0, len(metadata)) + pairs
    path.write_bytes(content + bytes(-len(content) % 32))
    return str(path)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """With a folder of its own for LLMs."""
    folder, port = tmp_path_factory.mktemp("ollama"), free_port()
    service = ollama(folder, port)
    service.environment = {**service.environment, "OLLAMA_MODELS": str(folder / "llms")}
    with service, closing(OllamaServer(f"http://127.0.0.1:{port}")) as server:
        yield server


def test_a_file_is_imported_with_its_template_and_again_once_it_has_changed(
    server, tmp_path, capsys
):
    name = write_gguf(tmp_path / "my model (v2).gguf")
    for _ in range(2):
        provide_llm(server, name)
    assert capsys.readouterr().err.count("Importing") == 1
    first = server.describe(name)
    assert not first.thinking_tokens
    assert server.describe(llm_name(first.tag)).digest == first.digest
    shown = httpx.post(f"{server.url}/api/show", json={"model": first.tag}).json()
    assert '{{ "<|user|>" }}{{ .Content }}{{ "<|end|><|bot|>" }}' in shown["template"]

    write_gguf(tmp_path / "my model (v2).gguf", THINKER)
    provide_llm(server, name)
    assert "need training again" in capsys.readouterr().err
    assert server.describe(name, thinking=True).digest != first.digest


def test_a_file_that_cannot_be_used_is_refused_by_name(server, tmp_path):
    (tmp_path / "page.gguf").write_text("<html>Please sign in to download this file</html>")
    for name, problem in [
        (str(tmp_path / "page.gguf"), "not a GGUF file"),
        (str(tmp_path / "absent.gguf"), "no file"),
        ("models/absent.gguf", "no file"),
        (write_gguf(tmp_path / "base.gguf", ""), "no chat template"),
        (write_gguf(tmp_path / "odd.gguf", "{{ raise_exception('No.') }}"), "cannot be used: No."),
    ]:
        with pytest.raises(StartError, match=problem):
            provide_llm(server, name)
        assert ollama_tag(name) not in server.digests()


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("hf:org/m", "m-Q4_K_M.gguf"),
        ("hf:org/m:q8_0", "m-Q8_0.gguf"),
        ("hf:org/m/m-Q2_K.gguf", "m-Q2_K.gguf"),
    ],
)
def test_one_file_of_a_repository_is_downloaded_once(server, monkeypatch, name, file):
    downloaded = []

    def download(repository, file, local_dir):
        downloaded.append((repository, file))
        return write_gguf(local_dir / file)

    monkeypatch.setattr(hub_llms, "list_repo_files", lambda _: ["mmproj-Q4_K_M.gguf", *FILES])
    monkeypatch.setattr(hub_llms, "hf_hub_download", download)
    for _ in range(2):
        provide_llm(server, name)
    assert downloaded == [("org/m", file)]
    assert name in server.llm_names()


@pytest.mark.parametrize(
    ("choice", "files", "problem"),
    [
        ("F16", FILES, "has no F16.*m-Q8_0.gguf"),
        ("Q6_K", FILES, "split into several files"),
        ("", ["README.md"], "neither safetensors"),
    ],
)
def test_a_repository_without_the_file_says_what_it_has(choice, files, problem):
    with pytest.raises(StartError, match=problem):
        hub_llms.choose_files("org/m", choice, files)


@pytest.mark.parametrize(("adds_bos", "start"), [(True, '"[u]"'), (False, '"<s>[u]"')])
def test_the_first_token_is_written_once(adds_bos, start):
    metadata = {
        "tokenizer.chat_template": "{{ bos_token }}[u]{{ messages[0].content }}",
        "tokenizer.ggml.tokens": ["<s>"],
        "tokenizer.ggml.bos_token_id": 0,
        "tokenizer.ggml.add_bos_token": adds_bos,
    }
    assert start in ollama_template(metadata, "m")


def test_a_template_is_told_that_there_are_no_tools():
    source = "{% if tools is not none or documents is not none %}Call a tool.{% endif %}" + TURN
    assert "Call a tool" not in ollama_template({"tokenizer.chat_template": source}, "m")


def test_up_makes_a_file_the_default_under_the_name_that_ollama_lists(tmp_path, monkeypatch):
    monkeypatch.setenv("SHORTLIST_LLM", "")
    monkeypatch.chdir(tmp_path.parent)
    path = write_gguf(tmp_path / "m.gguf")
    assert llms.choose(f"{tmp_path.name}/m.gguf") == path
    assert os.environ["SHORTLIST_LLM"] == "m.gguf" == llm_name(ollama_tag(path))


def test_up_fetches_nothing_that_a_compatible_server_has(server, settings):
    with CompatibleStandIn() as other:
        settings.OLLAMA_HOSTS = [server.url, other.url]
        other.models["m.gguf"] = "m"
        llms.provide("m.gguf", is_private=False)
        assert "m.gguf" not in server.llm_names()
        settings.OLLAMA_HOSTS = [other.url]
        with pytest.raises(StartError, match=f"It has {STAND_IN_LLM}"):
            llms.provide("absent", is_private=False)


def test_up_starts_while_the_compatible_server_with_the_llm_is_down(settings, monkeypatch, capsys):
    def pull(server, name):
        raise LLMRefused("No such model.")

    monkeypatch.setattr(OllamaServer, "pull", pull)
    with StandIn() as lacking, CompatibleStandIn() as other:
        settings.OLLAMA_HOSTS = [lacking.url, other.url]
        with pytest.raises(StartError, match="No such model"):
            llms.provide("support-llm", is_private=False)
        monkeypatch.setattr(other, "respond", lambda *_: (503, {"error": "Loading"}))
        llms.provide("support-llm", is_private=False)
    assert "will wait" in capsys.readouterr().err
