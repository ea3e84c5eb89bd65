"""One OpenAI-compatible server, such as llama.cpp, vLLM or LM Studio."""

import re
import time
from contextlib import suppress
from functools import partial
from typing import Any

import httpx

from shortlist.classifiers.llm import chat, concessions, identity, network
from shortlist.classifiers.llm.identity import Listed
from shortlist.classifiers.llm.names import COMPATIBLE_PATH, names_cloud, ollama_tag
from shortlist.classifiers.llm.questions import LLM, LLMRefused, Outage, Question
from shortlist.classifiers.llm.replies import Reply, storable
from shortlist.classifiers.llm.server import (
    CONTEXT_TOKENS,
    LOOKUP_SECONDS,
    Details,
    LLMServer,
    NotServed,
    thinking_allowance,
)

PROBE_TOKENS = 16
PROBE_SECONDS = 20.0
NAMES_SHOWN = 5
# Other weights take a restart or a load here. A list of bare names cannot show them at all.
FACTS_SECONDS, NAMES_SECONDS = 4.0, 300.0
AZURE_DEPLOYMENTS = "/deployments?api-version=2023-03-15-preview"  # Later versions lack the page.
ESCAPED = re.compile(r'["\\\x00-\x1f]')  # OpenAI refuses these in the values of a strict schema.
LOOP_CHARACTERS = 16


class CompatibleServer(LLMServer):
    kind = "OpenAI-compatible"
    title = "The LLM server"
    chat_path = "/chat/completions"
    concessions = concessions.COMPATIBLE

    def __init__(self, url: str, token: str = "", allow_cloud: bool = False) -> None:
        super().__init__(url, token, allow_cloud)
        self._token, self._lists_facts = token, True
        if not allow_cloud:
            self._client.event_hooks = {"request": [self._keep_inside]}

    def require_permitted(self) -> None:
        """Check the server's address without calling it. Every connection is checked as well."""
        if not self.allow_cloud:
            network.require_own(self.url, network.resolve(self._host))

    def digests(self) -> dict[str, str]:
        models = self._usable()
        self._lists_facts = any(model.has_facts for model in models)
        return {model.name: model.digest for model in models}

    def listing_seconds(self) -> float:
        return FACTS_SECONDS if self._lists_facts else NAMES_SECONDS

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
        """Ask a question to see whether the LLM thinks, as a schema may rule thinking out."""
        request = self._harmless_request(llm, "cicle", wants_chances=False)
        deadline = time.monotonic() + PROBE_SECONDS
        reply = self._probe(llm, request | {"max_tokens": PROBE_TOKENS}, deadline)
        thought = reply.thinking.strip()
        return bool(thought and not thought.startswith("{")) or "<think>" in reply.content

    def _complete(self, llm: LLM, request: dict[str, Any], deadline: float) -> Reply:
        """Some LLMs loop on the white space that vLLM's grammar allows, but not without it."""
        reply = super()._complete(llm, request, deadline)
        if reply.done_reason == "length" and reply.content[-LOOP_CHARACTERS:].isspace():
            free = {name: value for name, value in request.items() if name != "response_format"}
            return super()._complete(llm, free, deadline)
        return reply

    def _request(self, llm: LLM, question: Question, prompt: str) -> dict[str, Any]:
        schema = chat.reply_schema(question) | {"additionalProperties": False}
        thinks, strict = bool(llm.think), not any(map(ESCAPED.search, question.candidates))
        return {
            "model": llm.tag,
            "messages": [{"role": "user", "content": prompt}],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": strict, "schema": schema},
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
            content=storable(message["content"] or message.get("refusal") or ""),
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
        if any("lifecycle_status" in entry for entry in entries):
            entries = self._azure_deployments() or entries
        return [identity.elsewhere(entry) for entry in entries]

    def _azure_deployments(self) -> list[Any]:
        """Azure lists the models that could be deployed, while a request names a deployment."""
        with suppress(LLMRefused):  # Without the page, one that is named after its model works.
            return self._native(AZURE_DEPLOYMENTS, {"api-key": self._token}).get("data") or []
        return []

    def _native(self, path: str, headers: dict[str, str] | None = None) -> Any:
        """Fetch one of the server's own pages, which lie beside /v1.

        The result is empty if the server has no such page, or a proxy keeps it back.
        """
        url = self.url.removesuffix(COMPATIBLE_PATH) + path
        response = self._send(url, None, LOOKUP_SECONDS, headers)
        # Neither a passing fault nor a wrong token must look like other weights.
        if response.is_server_error or response.status_code in (401, 408, 429):
            self._check(response)
        is_json = response.is_success and "json" in response.headers.get("Content-Type", "")
        return response.json() if is_json else {}

    def _keep_inside(self, request: httpx.Request) -> None:
        request.extensions["trace"] = partial(network.watch_connection, self.url)
