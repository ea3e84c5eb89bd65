"""What every kind of LLM server does alike: connecting, fitting a prompt, and failing."""

import json
import re
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import httpx

from shortlist.classifiers.llm import chat, network, prompts
from shortlist.classifiers.llm.chances import read_chances
from shortlist.classifiers.llm.names import names_cloud, server_url
from shortlist.classifiers.llm.questions import LLM, Answer, LLMRefused, Outage, Question
from shortlist.classifiers.llm.replies import Reply, check_reply, storable

CONTEXT_TOKENS = 8192
THINKING_TOKENS = 2048  # Some models think although told not to.
CONNECT_SECONDS = 5.0
LOOKUP_SECONDS = 10.0
KEEP_AFTER_OVERFLOW = 0.7
OVERFLOW = re.compile(
    r"context[ _](length|size|window)|prompt (is )?too long|maximum model length", re.IGNORECASE
)
# Fields of a chat request that can be done without, and how a refusal would name them.
Dispensable = dict[tuple[str, ...], re.Pattern[str]]
LOGPROBS: Dispensable = {("logprobs", "top_logprobs"): re.compile(r"log.?prob", re.IGNORECASE)}


class ContextOverflow(LLMRefused):
    """The prompt and its reply do not fit the context."""


class NotServed(LLMRefused):
    """This server has no model of that name."""


@dataclass(frozen=True)
class Details:
    """What staff are told of a server, beside its LLMs."""

    # By name, the share of each loaded model that is on a GPU. Only Ollama tells.
    on_gpu: dict[str, float] = field(default_factory=dict)
    # By name, the facts that stand in for a digest where the server gives none.
    identified_by: dict[str, str] = field(default_factory=dict)


class LLMServer(ABC):
    """Safe to share between threads. Calls raise Outage or LLMRefused, and retry no outage."""

    kind: str  # for people and REST
    title: str  # begins a sentence
    chat_path: str
    optional: Dispensable = LOGPROBS

    def __init__(self, url: str, token: str = "", allow_cloud: bool = False) -> None:
        address = server_url(url)
        self.url = str(address).rstrip("/")
        self.allow_cloud = allow_cloud
        self._host = address.raw_host.decode()
        self._refused_fields: dict[str, set[str]] = {}  # by digest
        self._transport = httpx.HTTPTransport(
            verify=ssl.create_default_context(), limits=httpx.Limits(max_connections=None)
        )
        self._client = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            # Texts go to this address only, never to a proxy named in the environment.
            trust_env=False,
            transport=self._transport,
        )

    def __str__(self) -> str:
        return f"{self.title} at {self.url}"

    def close(self) -> None:
        self._client.close()

    @abstractmethod
    def digests(self) -> dict[str, str]:
        """Tag to digest, for every model that may be used."""

    @abstractmethod
    def llm_names(self) -> list[str]: ...

    @abstractmethod
    def details(self) -> Details: ...

    @abstractmethod
    def _describe(self, name: str) -> LLM:
        """With thinking turned as far off as it goes."""

    @abstractmethod
    def _thinks(self, llm: LLM) -> bool:
        """Whether an LLM that may be able to think does so when asked to."""

    @abstractmethod
    def _request(self, llm: LLM, question: Question, prompt: str) -> dict[str, Any]: ...

    @abstractmethod
    def _reply(self, response: Any) -> Reply: ...

    def is_outside(self) -> bool:
        """Whether its name now leads out of the operator's own network."""
        return not all(map(network.is_own, network.resolve(self._host)))

    def describe(self, name: str, thinking: bool = False) -> LLM:
        llm = self._describe(name)
        if not thinking:
            return llm
        # A model that cannot stop thinking has levels, and "medium" is its own default.
        thinker = replace(
            llm, think="medium" if llm.think else True, thinking_tokens=llm.num_ctx // 2
        )
        if not (llm.thinking_tokens and self._thinks(thinker)):
            raise LLMRefused(
                f"{name} cannot think on {self.url}. "
                "Turn thinking off, or choose a model that can, such as qwen3:8b."
            )
        return thinker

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

    def _chat(self, llm: LLM, question: Question, shown: list[int], deadline: float) -> Answer:
        prompt = prompts.build_prompt(question, shown)
        started = time.monotonic()
        reply = self._complete(llm, self._request(llm, question, prompt), deadline)
        needed = reply.prompt_tokens + chat.reply_budget(llm, question)
        if reply.done_reason == "length" and needed > llm.num_ctx:
            raise ContextOverflow("The prompt left no room for the reply.")
        label, problem = check_reply(question, reply)
        return Answer(
            label=label,
            problem=problem,
            reply=reply.text,
            prompt=prompt,
            examples_shown=shown,
            prompt_tokens=reply.prompt_tokens,
            reply_tokens=reply.reply_tokens,
            # Loading the model is no cost of this question, and would distort every mean.
            seconds=max(time.monotonic() - started - reply.load_seconds, 0.0),
            chances=read_chances(question, label, reply.logprobs),
        )

    def _complete(self, llm: LLM, request: dict[str, Any], deadline: float) -> Reply:
        """Leaves out the optional fields that the server refuses, and remembers them."""
        refused = set(self._refused_fields.get(llm.digest, ()))
        with self._reading():
            while True:
                body = {name: value for name, value in request.items() if name not in refused}
                response = self._send(self.chat_path, body, max(deadline - time.monotonic(), 0.001))
                if not (suspects := self._suspects(response, body)):
                    break
                refused.update(suspects)
            self._check(response)
            self._refused_fields[llm.digest] = refused
            return self._reply(response.json())

    def _suspects(self, response: httpx.Response, body: dict[str, Any]) -> tuple[str, ...]:
        """The optional fields to try without: those that an error names, or else the first."""
        if response.status_code not in (400, 422, 500, 501) or OVERFLOW.search(response.text):
            return ()
        sent = [fields for fields in self.optional if fields[0] in body]
        named = [fields for fields in sent if self.optional[fields].search(response.text)]
        return next(iter(named if named or response.is_server_error else sent), ())

    def _permits(self, cloud: bool) -> bool:
        return self.allow_cloud or not cloud

    def _refuse_cloud(self, name: str, cloud: bool) -> None:
        if not self._permits(cloud):
            raise LLMRefused(
                f"{name} would send your texts to Ollama's cloud. "
                "Choose a local model, or ask the operator to allow cloud models."
            )

    def _call(self, path: str, body: object = None, seconds: float = LOOKUP_SECONDS) -> Any:
        response = self._send(path, body, seconds)
        self._check(response)
        return response.json()

    def _send(self, path: str, body: object, seconds: float) -> httpx.Response:
        return self._client.request(
            "GET" if body is None else "POST",
            path,
            content=None if body is None else json.dumps(body),
            headers={"Content-Type": "application/json"},
            timeout=timeout_of(seconds),
        )

    def _check(self, response: httpx.Response) -> None:
        if not response.is_success:
            raise self._failure(response.status_code, _error_of(response))

    def _failure(self, status: int, said: str) -> Exception:
        message = f"{self} answered {status}: {storable(said)[:200]}"
        if status in (400, 413, 422) and OVERFLOW.search(said):
            return ContextOverflow(message)
        # A 404 comes from a server that has lost the model, or from a proxy with no server.
        is_outage = status >= 500 or status in (404, 408, 429)
        return Outage(message) if is_outage else LLMRefused(message)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Turn a failed connection, or a response of the wrong shape, into an Outage."""
        try:
            yield
        except httpx.TimeoutException as error:
            raise Outage(f"{self} did not answer in time.") from error
        except (httpx.RequestError, ConnectionError) as error:
            raise Outage(f"{self} cannot be reached.") from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Outage(f"{self} sent a malformed response.") from error


def timeout_of(seconds: float) -> httpx.Timeout:
    return httpx.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))


def thinking_allowance(num_ctx: int) -> int:
    return min(THINKING_TOKENS, num_ctx // 4)


def _error_of(response: httpx.Response) -> str:
    """Servers put it in `error`, in `error.message` or in `message`."""
    try:
        said = response.json()
    except ValueError:
        said = None
    for name in ("error", "message"):
        said = said.get(name, said) if isinstance(said, dict) else said
    return said if said and isinstance(said, str) else response.reason_phrase
