"""One OpenAI-compatible server, such as llama.cpp, vLLM or LM Studio."""

import re
import time
from functools import partial
from typing import Any

import httpx

from shortlist.classifiers.llm import chat, identity, network, prompts
from shortlist.classifiers.llm.identity import Listed
from shortlist.classifiers.llm.names import COMPATIBLE_PATH, names_cloud, ollama_tag
from shortlist.classifiers.llm.questions import LLM, Outage, Question
from shortlist.classifiers.llm.replies import Reply, storable
from shortlist.classifiers.llm.server import (
    CONTEXT_TOKENS,
    LOGPROBS,
    LOOKUP_SECONDS,
    Details,
    LLMServer,
    NotServed,
    thinking_allowance,
)

PROBE = Question("The parcel came late, but it was worth it.", ("happy", "unhappy"), (), "cicle")
PROBE_TOKENS = 16
PROBE_SECONDS = 20.0
NAMES_SHOWN = 5


class CompatibleServer(LLMServer):
    kind = "OpenAI-compatible"
    title = "The LLM server"
    chat_path = "/chat/completions"
    optional = {
        ("reasoning_effort",): re.compile(r"reasoning.effort", re.IGNORECASE),
        ("repeat_penalty", "repetition_penalty"): re.compile(r"(repeat|repetition)_penalty"),
        ("chat_template_kwargs",): re.compile(r"chat_template|enable_thinking"),
        ("seed",): re.compile(r"\bseed\b"),
        **LOGPROBS,
    }

    def __init__(self, url: str, token: str = "", allow_cloud: bool = False) -> None:
        super().__init__(url, token, allow_cloud)
        if not allow_cloud:
            self._client.event_hooks = {"request": [self._keep_inside]}

    def require_permitted(self) -> None:
        """Without calling it. Every connection is checked as well."""
        if not self.allow_cloud:
            network.require_own(self.url, network.resolve(self._host))

    def digests(self) -> dict[str, str]:
        return {model.name: model.digest for model in self._usable()}

    def llm_names(self) -> list[str]:
        return sorted(model.name for model in self._usable())

    def details(self) -> Details:
        return Details(identified_by={model.name: model.in_words for model in self._usable()})

    def _describe(self, name: str) -> LLM:
        self._refuse_cloud(name, names_cloud(name))
        models = self._usable()
        # By the tag too, so that the path of a GGUF file finds the model that is named after it.
        found = [model for model in models if model.name == name] or [
            model for model in models if ollama_tag(model.name) == ollama_tag(name)
        ]
        if not found:
            others = ", ".join(model.name for model in models[:NAMES_SHOWN])
            raise NotServed(f"{self} does not have {name}. It has {others or 'no LLM'}.")
        model = found[0]
        with self._reading():
            num_ctx = min(CONTEXT_TOKENS, int(model.context or CONTEXT_TOKENS))
        return LLM(
            name=name,
            digest=model.digest,
            tag=model.name,
            num_ctx=num_ctx,
            think="low" if "gpt-oss" in model.name.lower() else False,  # it cannot stop thinking
            thinking_tokens=thinking_allowance(num_ctx) if model.may_think else 0,
        )

    def _thinks(self, llm: LLM) -> bool:
        """Only a question shows it: on some servers a schema rules thinking out."""
        request = self._request(llm, PROBE, prompts.build_prompt(PROBE))
        deadline = time.monotonic() + PROBE_SECONDS
        reply = self._complete(llm, request | {"max_tokens": PROBE_TOKENS}, deadline)
        thought = reply.thinking.strip()
        return bool(thought and not thought.startswith("{")) or "<think>" in reply.content

    def _request(self, llm: LLM, question: Question, prompt: str) -> dict[str, Any]:
        schema = chat.reply_schema(question) | {"additionalProperties": False}
        thinks = bool(llm.think)
        return {
            "model": llm.tag,
            "messages": [{"role": "user", "content": prompt}],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": schema},
            },
            "stream": False,
            "max_tokens": chat.reply_budget(llm, question),
            **chat.SAMPLING,
            "repetition_penalty": 1,  # vLLM's word for repeat_penalty
            # No one switch works everywhere, and chat templates differ in what they call theirs.
            "reasoning_effort": "medium" if llm.think is True else llm.think or "none",
            "chat_template_kwargs": {"enable_thinking": thinks, "thinking": thinks},
            **chat.logprobs_request(question),
        }

    def _reply(self, response: Any) -> Reply:
        choice, usage = response["choices"][0], response.get("usage") or {}
        message = choice["message"]
        return Reply(
            content=storable(message["content"] or ""),
            thinking=storable(message.get("reasoning_content") or message.get("reasoning") or ""),
            done_reason=choice.get("finish_reason") or "",
            prompt_tokens=int(usage.get("prompt_tokens") or 0),
            reply_tokens=int(usage.get("completion_tokens") or 0),
            logprobs=(choice.get("logprobs") or {}).get("content") or [],
        )

    def _usable(self) -> list[Listed]:
        with self._reading():
            models = self._identified(self._call("/models")["data"] or [])
            return [m for m in models if m.writes and self._permits(names_cloud(m.name))]

    def _identified(self, entries: list[Any]) -> list[Listed]:
        owners = {entry.get("owned_by") for entry in entries}
        # As a router, llama.cpp lists a status, and knows a model's facts only while it is loaded.
        if owners == {"llamacpp"} and all("meta" in e and "status" not in e for e in entries):
            if not all(entry["meta"] for entry in entries):
                raise Outage(f"{self} is still loading its model.")
            properties = self._native("/props")
            return [identity.on_llama_cpp(entry, properties) for entry in entries]
        if "organization_owner" in owners:
            models = self._native("/api/v1/models").get("models") or []
            return [identity.on_lm_studio(entry, models) for entry in entries]
        return [identity.elsewhere(entry) for entry in entries]

    def _native(self, path: str) -> Any:
        """From beside /v1. Empty if the server has no such page, or a proxy keeps it back."""
        response = self._send(self.url.removesuffix(COMPATIBLE_PATH) + path, None, LOOKUP_SECONDS)
        # Neither a passing fault nor a wrong token must look like other weights.
        if response.is_server_error or response.status_code in (401, 408, 429):
            self._check(response)
        is_json = response.is_success and "json" in response.headers.get("Content-Type", "")
        return response.json() if is_json else {}

    def _keep_inside(self, request: httpx.Request) -> None:
        request.extensions["trace"] = partial(network.watch_connection, self.url)
