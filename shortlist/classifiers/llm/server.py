"""One Ollama server over HTTP.

This uses httpx rather than the `ollama` package, which cannot send `truncate` or `shift`, drops
the field that marks a cloud model, and sends OLLAMA_API_KEY to whichever host it is given.
"""

import json
import re
import ssl
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import httpx
import numpy as np

from shortlist.classifiers.llm import chat, prompts
from shortlist.classifiers.llm.chances import read_chances
from shortlist.classifiers.llm.names import llm_name, names_cloud, ollama_tag, server_url
from shortlist.classifiers.llm.questions import LLM, Answer, LLMRefused, Outage, Question

CONTEXT_TOKENS = 8192
THINKING_TOKENS = 2048
EMBED_BATCH = 32
CONNECT_SECONDS = 5.0
LOOKUP_SECONDS = 10.0
LOAD_SECONDS = 300.0  # a cold model has to be read from disk first
OLDEST_VERSION = (0, 12, 4)  # earlier servers ignore `truncate`, and cut long prompts silently
KEEP_AFTER_OVERFLOW = 0.7
OVERFLOW = re.compile(r"context (length|size|window)|prompt (is )?too long", re.IGNORECASE)


class ContextOverflow(LLMRefused):
    """The prompt and its reply do not fit the context."""


class OllamaServer:
    """Safe to share between threads. Calls raise Outage or LLMRefused and are never retried."""

    def __init__(self, url: str, token: str = "", allow_cloud: bool = False) -> None:
        # Looked for in the text: a password that holds "/" or "#" would be parsed as a path.
        if "@" in url:
            raise LLMRefused(
                "An address in OLLAMA_HOST cannot hold user:password@. "
                "Give a bearer token in SHORTLIST_OLLAMA_TOKEN instead."
            )
        address = server_url(url)
        self.url = str(address).rstrip("/")
        self.allow_cloud = allow_cloud
        self._client = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            # Texts go to this address only, never to a proxy named in the environment.
            trust_env=False,
            verify=ssl.create_default_context(),
            limits=httpx.Limits(max_connections=None),
        )

    def close(self) -> None:
        self._client.close()

    def digests(self) -> dict[str, str]:
        """Tag to digest, for every model that may be used."""
        return {tag: digest for tag, digest, cloud in self._models() if self._permits(cloud)}

    def llm_names(self) -> list[str]:
        with self._reading():
            tags = [tag for tag in self.digests() if "completion" in self._capabilities(tag)]
        return sorted(llm_name(tag) for tag in tags)

    def describe(self, name: str) -> LLM:
        tag, digest = self._find(name)
        with self._reading():
            details = self._call("/api/show", {"model": tag})
            self._refuse_cloud(name, bool(details.get("remote_host")))
            capabilities = details.get("capabilities") or []
            facts = details.get("model_info") or {}
            family = facts.get("general.architecture", "")
            num_ctx = min(CONTEXT_TOKENS, facts.get(f"{family}.context_length", CONTEXT_TOKENS))
            version = self._call("/api/version")["version"]
            release = tuple(int(part) for part in re.findall(r"\d+", version)[:3])
        if "completion" not in capabilities:
            raise LLMRefused(f"{name} cannot write text. Choose a chat model, such as qwen3:8b.")
        # A server built from source calls itself 0.0.0.
        if any(release) and release < OLDEST_VERSION:
            raise LLMRefused(
                f"Ollama {version} at {self.url} cuts long prompts without saying so. "
                "Upgrade it to 0.12.4 or later."
            )
        return LLM(
            name=name,
            digest=digest,
            tag=tag,
            num_ctx=num_ctx,
            think="low" if family == "gptoss" else False,  # gpt-oss cannot stop thinking
            # Some models think although told not to. Tokens that go unused cost nothing.
            thinking_tokens=min(THINKING_TOKENS, num_ctx // 4) if "thinking" in capabilities else 0,
            server_version=version,
        )

    def ask(self, llm: LLM, question: Question, timeout_seconds: float) -> Answer:
        """Ask with as many of the examples as fit. The text itself is never shortened."""
        self._refuse_cloud(llm.name, names_cloud(llm.tag))
        deadline = time.monotonic() + timeout_seconds
        bare_tokens = prompts.estimate_tokens(prompts.build_prompt(question, []))
        room: float = llm.num_ctx - chat.reply_budget(llm, question) - bare_tokens
        costs = prompts.example_costs(question)
        # The estimate is rough, so only a text far beyond the context is refused without asking.
        while bare_tokens < 3 * llm.num_ctx:
            shown = prompts.examples_within(question, room)
            try:
                return self._chat(llm, question, shown, deadline)
            except ContextOverflow:
                if not shown:
                    break
                room = KEEP_AFTER_OVERFLOW * sum(costs[position] for position in shown)
        return Answer(
            label=None,
            problem=f"The text and the labels do not fit the LLM's {llm.num_ctx:,}-token context.",
        )

    def embed(self, name: str, texts: Sequence[str]) -> np.ndarray:
        """Unit vectors, one row a text. Ollama embeds the start of a text that is too long."""
        tag, _ = self._find(name)
        vectors = []
        with self._reading():
            for start in range(0, len(texts), EMBED_BATCH):
                # An empty input gets no vector.
                batch = [text or " " for text in texts[start : start + EMBED_BATCH]]
                body = {"model": tag, "input": batch, "keep_alive": chat.KEEP_ALIVE}
                vectors += self._call("/api/embed", body, LOAD_SECONDS)["embeddings"]
            if len(vectors) != len(texts):
                raise ValueError("not one vector for each text")
            return np.array(vectors, dtype=np.float32)

    def pull(self, name: str) -> Iterator[tuple[str, int, int]]:
        """Download a model from Ollama's library, yielding (status, bytes done, bytes in all)."""
        tag = ollama_tag(name)
        self._refuse_cloud(name, names_cloud(tag))
        timeout = httpx.Timeout(LOAD_SECONDS, connect=CONNECT_SECONDS)
        status = ""
        with (
            self._reading(),
            self._client.stream("POST", "/api/pull", json={"model": tag}, timeout=timeout) as reply,
        ):
            self._check_status(reply)
            for line in reply.iter_lines():
                step = json.loads(line)
                # An error in a stream arrives under status 200.
                if "error" in step:
                    raise LLMRefused(f"Ollama could not pull {name}: {step['error']}")
                status = step["status"]
                yield status, step.get("completed", 0), step.get("total", 0)
        if status != "success":
            raise Outage(f"Ollama at {self.url} stopped before {name} was pulled.")

    def _chat(self, llm: LLM, question: Question, shown: list[int], deadline: float) -> Answer:
        prompt = prompts.build_prompt(question, shown)
        started = time.monotonic()
        with self._reading():
            request = chat.chat_request(llm, question, prompt)
            response = self._call("/api/chat", request, max(deadline - started, 0.001))
            reply = chat.storable(response["message"]["content"])
            # After many identical tokens the server gives up, with 200 and `done: false`.
            done_reason = response.get("done_reason", "") if response["done"] else ""
            prompt_tokens = int(response.get("prompt_eval_count", 0))
            reply_tokens = int(response.get("eval_count", 0))
            load_seconds = response.get("load_duration", 0) / 1e9
        budget = request["options"]["num_predict"]
        if done_reason == "length" and prompt_tokens + budget > llm.num_ctx:
            raise ContextOverflow("The prompt left no room for the reply.")
        label, problem = chat.check_reply(question, reply, done_reason)
        # Loading the model is no cost of this question, and would distort every mean.
        seconds = max(time.monotonic() - started - load_seconds, 0.0)
        chances = read_chances(question, label, response.get("logprobs"))
        costs = prompt_tokens, reply_tokens, seconds
        return Answer(label, problem, reply, prompt, shown, *costs, chances)

    def _models(self) -> list[tuple[str, str, bool]]:
        """Tag, digest and whether it is forwarded to the cloud, for every pulled model."""
        with self._reading():
            return [
                (m["name"], m["digest"], bool(m.get("remote_host")) or names_cloud(m["name"]))
                for m in self._call("/api/tags")["models"] or []
            ]

    def _capabilities(self, tag: str) -> list[str]:
        return self._call("/api/show", {"model": tag}).get("capabilities") or []

    def _find(self, name: str) -> tuple[str, str]:
        wanted = ollama_tag(name)
        self._refuse_cloud(name, names_cloud(wanted))
        for tag, digest, cloud in self._models():
            if tag.lower() == wanted.lower():
                self._refuse_cloud(name, cloud)
                return tag, digest
        raise LLMRefused(
            f"Ollama at {self.url} does not have {name}. "
            f"Pull it there, or start Shortlist with --llm {name}."
        )

    def _permits(self, cloud: bool) -> bool:
        return self.allow_cloud or not cloud

    def _refuse_cloud(self, name: str, cloud: bool) -> None:
        if not self._permits(cloud):
            raise LLMRefused(
                f"{name} would send your texts to Ollama's cloud. "
                "Choose a local model, or ask the operator to allow cloud models."
            )

    def _call(self, path: str, body: object = None, seconds: float = LOOKUP_SECONDS) -> Any:
        response = self._client.request(
            "GET" if body is None else "POST",
            path,
            content=None if body is None else json.dumps(body),
            headers={"Content-Type": "application/json"},
            timeout=httpx.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS)),
        )
        self._check_status(response)
        return response.json()

    def _check_status(self, response: httpx.Response) -> None:
        if response.is_success:
            return
        response.read()
        said = chat.storable(chat.reply_field(response.text, "error") or response.reason_phrase)
        message = f"Ollama at {self.url} answered {response.status_code}: {said[:200]}"
        if response.status_code == 400 and OVERFLOW.search(said):
            raise ContextOverflow(message)
        # A 404 comes from a server that has lost the model, or from a proxy with no server.
        if response.is_server_error or response.status_code in (404, 408, 429):
            raise Outage(message)
        raise LLMRefused(message)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Turn a failed connection, or a response of the wrong shape, into an Outage."""
        try:
            yield
        except httpx.TimeoutException as error:
            raise Outage(f"Ollama at {self.url} did not answer in time.") from error
        except httpx.RequestError as error:
            raise Outage(f"Ollama at {self.url} cannot be reached.") from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Outage(f"Ollama at {self.url} sent a malformed response.") from error
