"""One Ollama server.

The `ollama` package pulls, creates, embeds and lists what is loaded. The rest is plain HTTP, as the
package cannot send `truncate` or `shift`, and drops the field that marks a cloud model.
"""

import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from shortlist.classifiers.llm import chat, ollama_package
from shortlist.classifiers.llm.faults import Fault
from shortlist.classifiers.llm.names import llm_name, names_cloud, ollama_tag
from shortlist.classifiers.llm.questions import LLM, Answer, LLMRefused, Outage, Question
from shortlist.classifiers.llm.replies import Reply, storable
from shortlist.classifiers.llm.server import (
    CONTEXT_TOKENS,
    LOOKUP_SECONDS,
    Details,
    LLMServer,
    NotServed,
    thinking_allowance,
    timeout_of,
)

if TYPE_CHECKING:
    import ollama

EMBED_BATCH = 32
SLOW_SECONDS = 300.0  # a cold encoder has to be read from disk first, and a download may stall
LOAD_SECONDS = 3600.0  # to load or to import a large LLM
TRUST_LOADER_SECONDS = 60.0
OLDEST_VERSION = (0, 12, 6)  # earlier servers ignore `truncate`, and cut long prompts silently
BARE_TEMPLATE = "{{ .Prompt }}"


class OllamaServer(LLMServer):
    kind = title = "Ollama"
    chat_path = "/api/chat"

    def __init__(self, url: str, token: str = "", allow_cloud: bool = False) -> None:
        super().__init__(url, token, allow_cloud)
        self._loaders: dict[LLM, tuple[threading.Thread, float]] = {}  # and when each started
        self._lock = threading.Lock()

    def digests(self) -> dict[str, str]:
        self._version()  # So that an old server takes no calls for an LLM that another described.
        return {tag: digest for tag, digest, cloud in self._models() if self._permits(cloud)}

    def listing_seconds(self) -> float:
        return 0.0  # A pull swaps the weights between two answers, and the list costs little.

    def llm_names(self) -> list[str]:
        with self._reading():
            tags = [tag for tag in self.digests() if "completion" in self._capabilities(tag)]
        return sorted(llm_name(tag) for tag in tags)

    def details(self) -> Details:
        return Details(
            on_gpu={
                llm_name(model.name): (model.size_vram or 0) / model.size
                for model in self._loaded()
                if model.name and model.size
            }
        )

    def find(self, name: str) -> tuple[str, str]:
        """The model's tag and digest."""
        wanted = ollama_tag(name)
        self._refuse_cloud(name, names_cloud(wanted))
        for tag, digest, cloud in self._models():
            if tag.lower() == wanted.lower():
                self._refuse_cloud(name, cloud)
                return tag, digest
        raise NotServed(
            f"{self} does not have {name}. Pull it there, or start Shortlist with --llm {name}."
        )

    def ask(self, llm: LLM, question: Question, timeout_seconds: float) -> Answer:
        """Ollama aborts a load when its client leaves, so a thread stays for it."""
        self._refuse_cloud(llm.name, names_cloud(llm.tag))
        started = time.monotonic()
        loader = self._loader(llm)
        loader.join(timeout_seconds)
        if loader.is_alive():
            raise Outage(f"{self} has not loaded {llm.name} yet.")
        return super().ask(llm, question, timeout_seconds - (time.monotonic() - started))

    def embed(self, name: str, texts: Sequence[str]) -> np.ndarray:
        """Unit vectors, one row a text. Ollama embeds the start of a text that is too long."""
        tag, _ = self.find(name)
        vectors: list[Sequence[float]] = []
        with self._package(SLOW_SECONDS) as client:
            for start in range(0, len(texts), EMBED_BATCH):
                # An empty input gets no vector.
                batch = [storable(text) or " " for text in texts[start : start + EMBED_BATCH]]
                vectors += client.embed(tag, batch, keep_alive=chat.KEEP_ALIVE).embeddings
            if len(vectors) != len(texts):
                raise ValueError("not one vector for each text")
            return np.array(vectors, dtype=np.float32)

    def pull(self, name: str) -> Iterator[tuple[str, int, int]]:
        """Download a model from Ollama's library, yielding (status, bytes done, bytes in all)."""
        tag = ollama_tag(name)
        self._refuse_cloud(name, names_cloud(tag))
        status = ""
        with self._package(SLOW_SECONDS, f"pull {name}") as client:
            for step in client.pull(tag, stream=True):
                status = step.status or ""
                yield status, step.completed or 0, step.total or 0
        if status != "success":
            raise Outage(f"{self} stopped before {name} was pulled.")

    def create(self, name: str, files: Mapping[str, Path], template: str | None = None) -> None:
        """Import a model from its files, in place of any that has this name."""
        with self._package(LOAD_SECONDS, f"import {name}") as client:
            blobs = {file: client.create_blob(path) for file, path in files.items()}
            steps = client.create(ollama_tag(name), files=blobs, template=template, stream=True)
            statuses = [step.status for step in steps]
        if statuses[-1:] != ["success"]:
            raise Outage(f"{self} stopped before {name} was imported.")

    def was_made_from(self, name: str, sha256: str) -> bool:
        """Whether the weights of an imported model are the file with this hash."""
        with self._reading():
            return sha256 in self._show(ollama_tag(name)).get("modelfile", "")

    def sends_bare_prompts(self, name: str) -> bool:
        """Whether Ollama knows no way to mark the user's turn for this model."""
        with self._reading():
            shown = self._show(ollama_tag(name))
            has_renderer = "\nRENDERER " in shown.get("modelfile", "")
            return shown.get("template") == BARE_TEMPLATE and not has_renderer

    def _describe(self, name: str) -> LLM:
        version = self._version()
        tag, digest = self.find(name)
        with self._reading():
            shown = self._show(tag)
            self._refuse_cloud(name, bool(shown.get("remote_host")))
            capabilities = shown.get("capabilities") or []
            facts = shown.get("model_info") or {}
            family = facts.get("general.architecture", "")
            num_ctx = min(CONTEXT_TOKENS, facts.get(f"{family}.context_length", CONTEXT_TOKENS))
        if "completion" not in capabilities:
            raise LLMRefused(f"{name} cannot write text. Choose a chat model, such as qwen3:8b.")
        return LLM(
            name=name,
            digest=digest,
            tag=tag,
            num_ctx=num_ctx,
            think="low" if family == "gptoss" else False,  # gpt-oss cannot stop thinking
            thinking_tokens=thinking_allowance(num_ctx) if "thinking" in capabilities else 0,
            server_version=version,
        )

    def _thinks(self, llm: LLM) -> bool:
        return True  # Its capabilities have said so.

    def _request(self, llm: LLM, question: Question, prompt: str) -> dict[str, Any]:
        return chat.chat_request(llm, question, prompt)

    def _reply(self, response: Any) -> Reply:
        return Reply(
            content=storable(response["message"]["content"]),
            thinking=storable(response["message"].get("thinking") or ""),
            # After many identical tokens the server gives up, with 200 and `done: false`.
            done_reason=response.get("done_reason", "") if response["done"] else "",
            prompt_tokens=int(response.get("prompt_eval_count", 0)),
            reply_tokens=int(response.get("eval_count", 0)),
            load_seconds=response.get("load_duration", 0) / 1e9,
            logprobs=response.get("logprobs") or [],
        )

    def _loader(self, llm: LLM) -> threading.Thread:
        """The thread that loads an LLM.

        Callers share one, but not for long: its server may have vanished and come back.
        """
        with self._lock:
            loader, since = self._loaders.get(llm, (None, 0.0))
            if (
                not (loader and loader.is_alive())
                or time.monotonic() > since + TRUST_LOADER_SECONDS
            ):
                loader = threading.Thread(target=self._load, args=(llm,), name="load", daemon=True)
                self._loaders[llm] = loader, time.monotonic()
                loader.start()
            return loader

    def _load(self, llm: LLM) -> None:
        """Load an LLM. A failure is left for the question to meet and report."""
        with suppress(Outage, LLMRefused):
            if (llm.digest, llm.num_ctx) in [(m.digest, m.context_length) for m in self._loaded()]:
                return
        with suppress(Outage, LLMRefused), self._reading():
            self._call("/api/generate", chat.load_request(llm), LOAD_SECONDS)

    def _loaded(self) -> "Sequence[ollama.ProcessResponse.Model]":
        with self._package(LOOKUP_SECONDS) as client:
            return client.ps().models

    def _version(self) -> str:
        with self._reading():
            version = self._call("/api/version")["version"]
            release = tuple(int(part) for part in re.findall(r"\d+", version)[:3])
        # A server built from source calls itself 0.0.0.
        if any(release) and release < OLDEST_VERSION:
            raise LLMRefused(
                f"Ollama {version} at {self.url} cuts long prompts without saying so. "
                f"Upgrade it to {'.'.join(map(str, OLDEST_VERSION))} or later."
            )
        return version

    def _models(self) -> list[tuple[str, str, bool]]:
        """Tag, digest and whether it is forwarded to the cloud, for every pulled model."""
        with self._reading():
            return [
                (m["name"], m["digest"], bool(m.get("remote_host")) or names_cloud(m["name"]))
                for m in self._call("/api/tags")["models"] or []
            ]

    def _capabilities(self, tag: str) -> list[str]:
        return self._show(tag).get("capabilities") or []

    def _show(self, tag: str) -> Any:
        return self._call("/api/show", {"model": tag})

    @contextmanager
    def _package(self, seconds: float, task: str = "answer") -> Iterator["ollama.Client"]:
        authorization = self._client.headers.get("Authorization")
        client = ollama_package.client(
            self.url, authorization, self._transport, timeout_of(seconds)
        )
        with self._reading():
            try:
                yield client
            except ollama_package.package().ResponseError as error:
                if error.status_code < 0:  # An error in a stream arrives under status 200.
                    raise LLMRefused(f"Ollama could not {task}: {error.error}") from error
                raise Fault(error.status_code, str(error.error)).error(str(self)) from error
