"""What a failed response says, and whose fault it can be."""

import re
import time
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx

from shortlist.classifiers.llm.questions import LLMRefused, Outage
from shortlist.classifiers.llm.replies import storable

OVERFLOW = re.compile(
    r"context[ _](length|size|window)|prompt (is )?too long|maximum model length|n_keep",
    re.IGNORECASE,
)
# LM Studio says these under 400, for instance when it has evicted a model to load another.
NOT_LOADED = re.compile(
    r"model (is |has )?(un|re)loaded|failed to load (the )?model|no models loaded", re.IGNORECASE
)
# These statuses speak of the key, the account or the server's load, and never of one text.
# A 404 comes from a server that has lost the model, or from a proxy with no server.
DENIED, BUSY = (401, 402, 407), (404, 408, 429, 503, 504, 524, 529)
LONGEST_WAIT_SECONDS = 3600
WORDS_SHOWN = 200


class ContextOverflow(LLMRefused):
    """The prompt and its reply do not fit the context."""


@dataclass(frozen=True)
class Fault:
    """A response that is an error."""

    status: int
    said: str  # These words are for people.
    body: str = ""  # The whole response may name a field that the words do not.

    @property
    def is_overflow(self) -> bool:
        return self.status in (400, 413, 422) and bool(OVERFLOW.search(self.said))

    @property
    def is_passing(self) -> bool:
        return self.status in BUSY or (self.status == 400 and bool(NOT_LOADED.search(self.said)))

    @property
    def may_be_the_texts(self) -> bool:
        is_the_servers = self.is_passing or self.status in DENIED or 300 <= self.status < 400
        return not (is_the_servers or self.is_overflow)

    @property
    def words(self) -> str:
        return storable(self.said)[:WORDS_SHOWN]

    def error(self, server: str) -> Outage | LLMRefused:
        """The exception to raise if no single text is to blame."""
        message = f"{server} answered {self.status}: {self.words}"
        if self.is_passing or not 300 <= self.status < 500:
            return Outage(message)
        return ContextOverflow(message) if self.is_overflow else LLMRefused(message)


class Unanswered(Exception):
    """A chat failed in a way that its text, a field of its request or the server may have caused.

    It never leaves the server's client, which raises `error` once the server is to blame.
    """

    def __init__(self, error: Outage | LLMRefused, fault: Fault | None = None) -> None:
        super().__init__(error)
        self.error, self.fault = error, fault


def fault_of(response: httpx.Response) -> Fault | None:
    """The error in a response, if any.

    A gateway sends 200 before its provider has answered, so an error can lie under that too.
    """
    try:
        body = response.json()
    except ValueError:
        body = None
    body = _first(body)  # Gemini wraps an error in a list.
    if not response.is_success:
        return Fault(response.status_code, _words(body) or response.reason_phrase, response.text)
    choice = _first(body.get("choices"))
    if error := body.get("error") or choice.get("error"):
        code = str(_first(error).get("code"))
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else response.status_code
        return Fault(status, _words({"error": error}) or "an error", response.text)
    # Gemini adds a colon and the filter's reason.
    if str(reason := choice.get("finish_reason")).startswith(("content_filter", "error")):
        return Fault(response.status_code, f"the reply was stopped by {reason}")
    return None


def seconds_asked(response: httpx.Response) -> float:
    """How long `Retry-After` asks us to stay away. It gives seconds or a date."""
    value = response.headers.get("Retry-After", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value, re.ASCII):
        return min(float(value), LONGEST_WAIT_SECONDS)
    date = parsedate_tz(value)
    return min(mktime_tz(date) - time.time(), LONGEST_WAIT_SECONDS) if date else 0.0


def _first(value: Any) -> dict[str, Any]:
    """The object, or the first of a list of them. It is empty for anything else."""
    first = value[0] if value and isinstance(value, list) else value
    return first if isinstance(first, dict) else {}


def _words(said: Any) -> str:
    """An error's words, which servers put in `error`, `error.message`, `message` or `detail`."""
    for name in ("error", "message", "detail"):
        said = said.get(name, said) if isinstance(said, dict) else said
    return said if isinstance(said, str) else ""
