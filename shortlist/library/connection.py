"""Requests to a Shortlist server, sent again where that can help and cannot double any work."""

import random
import time
import uuid
import warnings
from collections.abc import Callable
from typing import IO, Any, TypeVar

import httpx

from shortlist.library.progress import one_line

Json = dict[str, Any]
Result = TypeVar("Result")

# An xlsx export is built before its first byte is sent.
TIMEOUT = httpx.Timeout(900, connect=10)
PASSING = (429, 502, 503, 504)
RETRIES = 9  # which take about a minute and a half
# A server that has never answered is more likely a wrong address than one that restarts.
FIRST_CONTACT_RETRIES = 2
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.25, 30
LONGEST_RETRY_AFTER_SECONDS = 600


class ClientError(Exception):
    """`status` is that of a refused request, and `work` the work that did not succeed."""

    def __init__(self, message: str, status: int | None = None, work: Any = None) -> None:
        super().__init__(one_line(message))
        self.status, self.work = status, work


class Connection:
    def __init__(self, url: str, token: str = "", retries: int = RETRIES) -> None:
        self.url, self.retries = url.rstrip("/"), retries
        self._has_answered = False
        if not (token.isascii() and token.isprintable()):
            raise ClientError("That is not an API token. Make one on your account page.")
        self._http = httpx.Client(
            base_url=f"{self.url}/api/v1/",
            headers={"Authorization": f"Bearer {token}"} if token else {},
            # A kept connection may be closed by the server just as it is used again.
            limits=httpx.Limits(max_keepalive_connections=0),
            timeout=TIMEOUT,
            # A proxy from the environment must not see what is meant for this machine.
            trust_env=_host(self.url) not in ("localhost", "127.0.0.1", "::1"),
        )

    def close(self) -> None:
        self._http.close()

    def require_ready(self) -> None:
        self._send("GET", f"{self.url}/healthz", httpx.Response.read, 0, timeout=10)

    def call(self, method: str, path: str, *, retries: int | None = None, **content: Any) -> Json:
        """Send a request and return its JSON. `content` goes to httpx, as `json` or `params`."""
        retries = self.retries if retries is None else retries
        return self._send(method, _relative(path), self._json, retries, **content)

    def fetch(self, path: str, file: IO[bytes], report: Callable[[int, int], None]) -> None:
        """Download into a file, starting again if the download breaks off.

        `report` gets the bytes done, and their total if that is known.
        """

        def save(response: httpx.Response) -> None:
            file.seek(0)
            file.truncate()
            for block in response.iter_bytes():
                file.write(block)
                report(file.tell(), int(response.headers.get("Content-Length", 0)))

        self._send("GET", _relative(path), save, self.retries)

    def _send(
        self,
        method: str,
        path: str,
        read: Callable[[httpx.Response], Result],
        retries: int,
        **content: Any,
    ) -> Result:
        # Every attempt has the same key, so the server acts on at most one of them.
        headers = {"Idempotency-Key": str(uuid.uuid4())} if method == "POST" else {}
        attempt = 0
        while True:
            pause = min(FIRST_PAUSE_SECONDS * 2**attempt, LONGEST_PAUSE_SECONDS)
            pause *= random.uniform(0.8, 1.2)
            try:
                with self._http.stream(method, path, headers=headers, **content) as response:
                    self._has_answered = True
                    if warning := response.headers.get("Shortlist-Token-Warning"):
                        # Python shows the same words once, and these change each day.
                        warnings.warn(f"Shortlist: {one_line(warning)}", stacklevel=1)
                    if response.is_success:
                        return read(response)
                    response.read()
                if response.status_code == httpx.codes.NOT_FOUND and method == "DELETE" and attempt:
                    return read(httpx.Response(204))  # The attempt whose answer was lost did it.
                if response.status_code not in PASSING or attempt >= retries:
                    raise ClientError(self._refusal(response), response.status_code)
                pause = max(pause, _retry_after(response))
            except httpx.RequestError as error:
                is_absent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                is_hopeless = is_absent and not self._has_answered
                if attempt >= (min(retries, FIRST_CONTACT_RETRIES) if is_hopeless else retries):
                    cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
                    raise ClientError(
                        f"No answer from Shortlist at {self.url} ({cause}). "
                        "Start it with `shortlist up`, or check the address."
                    ) from error
            time.sleep(pause)
            attempt += 1

    def _json(self, response: httpx.Response) -> Json:
        if response.status_code == httpx.codes.NO_CONTENT:
            return {}
        response.read()
        if (body := _body(response)) is None:
            raise ClientError(self._refusal(response), response.status_code)
        return body

    def _refusal(self, response: httpx.Response) -> str:
        if "code" not in (body := _body(response) or {}):
            advice = (
                "It is not ready; try again soon."
                if response.is_server_error
                else "Check that this is the address at which you open Shortlist."
            )
            answer = f"{response.status_code} {response.reason_phrase}"
            return f"The server at {self.url} answered {answer}. {advice}"
        if response.status_code == httpx.codes.UNAUTHORIZED:
            return (
                f"The server refused the token. {body.get('error')} "
                "To use another, set SHORTLIST_TOKEN to one from `shortlist token NAME`."
            )
        if response.status_code == httpx.codes.NOT_FOUND:
            return (
                f"There is no {response.url.path} in your projects. "
                "It may have been deleted, or you may not be a member of its project."
            )
        return str(body.get("error"))


def _host(url: str) -> str:
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise ClientError(f"“{url}” is not an address such as https://shortlist.example.org.")
    return address.host


def _relative(path: str) -> str:
    """The path below the API, even of a whole address, so the token goes to this server only."""
    address = httpx.URL(path)
    return address.raw_path.decode().split("/api/v1/", 1)[-1].lstrip("/")


def _body(response: httpx.Response) -> Json | None:
    try:
        body = response.json()
    except ValueError:
        return None
    return body if isinstance(body, dict) else None


def _retry_after(response: httpx.Response) -> int:
    seconds = response.headers.get("Retry-After", "")
    return min(int(seconds), LONGEST_RETRY_AFTER_SECONDS) if seconds.isdecimal() else 0
