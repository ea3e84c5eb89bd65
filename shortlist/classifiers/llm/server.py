"""What every kind of LLM server does alike: connecting, fitting a prompt, and failing."""

import json
import math
import secrets
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import httpx

from shortlist.classifiers.llm import chat, network, prompts
from shortlist.classifiers.llm.chances import read_chances
from shortlist.classifiers.llm.concessions import NO_CHANCES, Concession, conceded, negotiate
from shortlist.classifiers.llm.faults import (
    ContextOverflow,
    Fault,
    Unanswered,
    fault_of,
    seconds_asked,
)
from shortlist.classifiers.llm.names import names_cloud, server_url
from shortlist.classifiers.llm.questions import LLM, Answer, LLMRefused, Outage, Question
from shortlist.classifiers.llm.replies import Reply, check_reply

CONTEXT_TOKENS = 8192
THINKING_TOKENS = 2048  # Some models think although told not to.
CONNECT_SECONDS = 5.0
LOOKUP_SECONDS = 10.0
KEEP_AFTER_OVERFLOW = 0.7
SLOWER_AGAIN = 1.5  # A question that is sent again may take this many times as long.
CONCEDE_SECONDS = 3600  # After this, a server is offered again what it refused.
FAILED_ON_TEXT = "The LLM's server failed on this text, although it answers others."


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
    """A server of LLMs, safe to share between threads.

    Calls raise Outage or LLMRefused, and retry no outage.
    """

    kind: str  # for people and REST
    title: str  # begins a sentence
    chat_path: str
    concessions: Sequence[Concession] = (NO_CHANCES,)

    def __init__(self, url: str, token: str = "", allow_cloud: bool = False) -> None:
        address = server_url(url)
        self.url = str(address).rstrip("/")
        self.allow_cloud = allow_cloud
        self._host = address.raw_host.decode()
        self._conceded: dict[LLM, tuple[list[Concession], float]] = {}  # and until when
        self._away_until = 0.0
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
    def listing_seconds(self) -> float:
        """For how long what `digests` last gave may be taken to say which weights answer."""

    @abstractmethod
    def llm_names(self) -> list[str]: ...

    @abstractmethod
    def details(self) -> Details: ...

    @abstractmethod
    def _describe(self, name: str) -> LLM:
        """Describe an LLM, with its thinking turned as far off as it goes."""

    @abstractmethod
    def _thinks(self, llm: LLM) -> bool:
        """Whether an LLM that may be able to think does so when asked to."""

    @abstractmethod
    def _request(self, llm: LLM, question: Question, prompt: str) -> dict[str, Any]: ...

    @abstractmethod
    def _reply(self, response: Any) -> Reply: ...

    def is_outside(self) -> bool:
        """Whether the server's name now leads out of the operator's own network."""
        return not all(map(network.is_own, network.resolve(self._host)))

    def seconds_to_wait(self) -> float:
        """How much longer the server has asked, with `Retry-After`, to be left alone."""
        return max(self._away_until - time.monotonic(), 0.0)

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
        """A fault of this one text gives an answer without a label, and raises nothing.

        A status cannot tell such a fault from the server's own. So a harmless question follows
        each failure, and the text is blamed only if the server answers that one every time.
        """
        self._refuse_cloud(llm.name, names_cloud(llm.tag))
        if seconds := math.ceil(self.seconds_to_wait()):
            raise Outage(f"{self} has asked for a pause, which ends in {seconds:,} s.")
        deadline = time.monotonic() + timeout_seconds
        # The fault may pass, or an example may have caused it.
        for attempt in (question, question, replace(question, examples=())):
            started, made = time.monotonic(), self._concessions_for(llm)
            try:
                return self._ask_what_fits(llm, attempt, deadline)
            except Unanswered as failure:
                answer = _failed(attempt, failure.fault, time.monotonic() - started)
            alike = self._harmless_request(
                llm, question.style, wants_chances=question.wants_chances
            )
            self._probe(llm, alike, deadline)
            # If a slow failure ran into the deadline, it would pass for an outage again and again.
            is_late = deadline - time.monotonic() < SLOWER_AGAIN * answer.seconds
            if is_late and made == self._concessions_for(llm):
                break
        return answer

    def _ask_what_fits(self, llm: LLM, question: Question, deadline: float) -> Answer:
        """Ask with as many of the examples as fit. The text itself is never shortened."""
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
        return self._post(conceded(request, self._concessions_for(llm)), deadline)

    def _harmless_request(self, llm: LLM, style: str, *, wants_chances: bool) -> dict[str, Any]:
        """A request that tests the server.

        Its text is new each time, because a gateway's cache could answer for a dead server.
        """
        text = f"Parcel {secrets.randbelow(10**6)} came late, but it was worth it."
        question = Question(text, ("happy", "unhappy"), (), style, wants_chances=wants_chances)
        return self._request(llm, question, prompts.build_prompt(question))

    def _probe(self, llm: LLM, request: dict[str, Any], deadline: float) -> Reply:
        """Send a harmless request, and learn which of its fields the server refuses."""
        made, send = self._concessions_for(llm), partial(self._post, deadline=deadline)
        try:
            reply, needed = negotiate(send, request, made, self.concessions)
        except Unanswered as failure:
            self._conceded.pop(llm, None)  # Another server may stand at this address by now.
            raise failure.error from failure
        if needed != made:
            self._conceded[llm] = needed, time.monotonic() + CONCEDE_SECONDS
        return reply

    def _concessions_for(self, llm: LLM) -> list[Concession]:
        made, until = self._conceded.get(llm, ([], 0.0))
        return made if time.monotonic() < until else []

    def _post(self, request: dict[str, Any], deadline: float) -> Reply:
        """Send a request. A failure raises Unanswered, unless it can only be the server's."""
        try:
            with self._reading():
                seconds = max(deadline - time.monotonic(), 0.001)
                response = self._send(self.chat_path, request, seconds)
                if not (fault := fault_of(response)):
                    return self._reply(response.json())
        except Outage as outage:
            # An overloaded server times out on a long prompt, and may still answer a short one.
            if isinstance(outage.__cause__, httpx.TimeoutException | httpx.ConnectError):
                raise
            raise Unanswered(outage) from outage
        error = fault.error(str(self))
        if fault.may_be_the_texts and not _asks_for_pause(response):
            raise Unanswered(error, fault)
        raise error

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

    def _send(
        self, path: str, body: object, seconds: float, headers: dict[str, str] | None = None
    ) -> httpx.Response:
        response = self._client.request(
            "GET" if body is None else "POST",
            path,
            content=None if body is None else json.dumps(body),
            headers={"Content-Type": "application/json", **(headers or {})},
            timeout=timeout_of(seconds),
        )
        if _asks_for_pause(response):
            self._away_until = max(self._away_until, time.monotonic() + seconds_asked(response))
        return response

    def _check(self, response: httpx.Response) -> None:
        if fault := fault_of(response):
            raise fault.error(str(self))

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


def _asks_for_pause(response: httpx.Response) -> bool:
    return (response.is_server_error or response.status_code == 429) and seconds_asked(response) > 0


def _failed(question: Question, fault: Fault | None, seconds: float) -> Answer:
    """The server's words may quote the text, so they go in the reply, which an erasure blanks."""
    return Answer(
        label=None,
        problem=FAILED_ON_TEXT,
        reply=f"{fault.status}: {fault.words}" if fault else "The response was broken.",
        prompt=prompts.build_prompt(question),
        examples_shown=list(range(len(question.examples))),
        seconds=seconds,
    )
