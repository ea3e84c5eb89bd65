"""As much of the REST API as `shortlist classify` needs, with progress on the terminal."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import click
import httpx
from rich.progress import Progress

Json = dict[str, Any]
ACTIVE = ("queued", "running", "waiting")
# An xlsx export is built before its first byte is sent.
TIMEOUT = httpx.Timeout(900, connect=10)


class Client:
    """Deletes the project and datasets that it made unless told to keep them.

    A file often takes a second try with another option, and the first should leave no litter.
    """

    def __init__(self, http: httpx.Client, progress: Progress) -> None:
        self.http = http
        self.progress = progress
        self._made: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(httpx.HTTPError):
            for path in reversed(self._made):
                self.http.delete(path, timeout=60)

    def keep_what_was_made(self) -> None:
        self._made.clear()

    def get(self, path: str) -> Json:
        return _answer(self.http.get(path))

    def post(self, path: str, **body: object) -> Json:
        return _answer(self.http.post(path, json=body))

    def create_project(self, name: str) -> int:
        project = self.post("projects/", name=name)
        self._made.append(f"projects/{project['id']}/")
        return int(project["id"])

    def upload(self, project: int, path: Path, options: Mapping[str, Any]) -> Json:
        with self.progress.open(path, "rb", description=f"Uploading {path.name}") as file:
            files = {"file": (path.name, file)}
            response = self.http.post(f"projects/{project}/datasets/", data=options, files=files)
        dataset = _answer(response)
        self._made.append(f"datasets/{dataset['id']}/")
        return dataset

    def wait(self, path: str, title: str) -> Json:
        """The work once it has stopped, for whatever reason. Ctrl-C cancels it."""
        bar = self.progress.add_task(title, total=None)
        pause_seconds = 0.1
        try:
            while (work := self.get(path))["status"] in ACTIVE:
                state = work["error"] or work["stage"] or work["status"]
                self.progress.update(
                    bar,
                    description=one_line(f"{title}: {state}")[:70],
                    completed=work["done"],
                    total=work["total"] or None,
                )
                time.sleep(pause_seconds)
                pause_seconds = min(1.2 * pause_seconds, 1)
        except KeyboardInterrupt:
            with suppress(httpx.HTTPError):
                self.http.post(f"{path}cancel/", timeout=5)
            raise
        self.progress.update(bar, description=title, completed=1, total=1)
        return work

    def download(self, path: str, target: Path) -> None:
        """`target` is replaced only by a whole file."""
        draft = target.with_name(f".{target.name}.part")
        bar = self.progress.add_task(f"Writing {target.name}", total=None)
        try:
            with self.http.stream("GET", path) as response, draft.open("wb") as file:
                if not response.is_success:
                    response.read()
                    _answer(response)
                file.writelines(response.iter_bytes())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        self.progress.update(bar, completed=1, total=1)


@contextmanager
def connect(server: str) -> Iterator[httpx.Client]:
    """A connection to a Shortlist that answers. Losing it later is one line too."""
    try:
        url = httpx.URL(server.rstrip("/"))
        # A proxy from the environment must not see what is meant for this machine.
        is_local = url.host in ("localhost", "127.0.0.1", "::1")
        with httpx.Client(
            base_url=f"{url}/api/v1/",
            # A kept connection may be closed by the server just as it is used again.
            limits=httpx.Limits(max_keepalive_connections=0),
            timeout=TIMEOUT,
            trust_env=not is_local,
        ) as http:
            http.get(f"{url}/healthz", timeout=10).raise_for_status()
            yield http
    except httpx.HTTPStatusError as error:
        answer = f"{error.response.status_code} {one_line(error.response.reason_phrase)}"
        advice = (
            "It is not ready; try again soon."
            if error.response.is_server_error
            else "Check that --server is the address at which you open Shortlist."
        )
        raise click.ClickException(f"The server at {server} answered {answer}. {advice}") from error
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        raise click.ClickException(
            f"No answer from Shortlist at {server} ({cause}). "
            "Start it with `shortlist up`, or give --server."
        ) from error


def one_line(text: str) -> str:
    """Names from a file must not move the cursor or recolour the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _answer(response: httpx.Response) -> Json:
    if response.headers.get("Content-Type") != "application/json":
        raise click.ClickException(
            f"The server answered {response.status_code} {response.reason_phrase} "
            f"to {response.url.path}."
        )
    body: Json = response.json()
    if response.status_code == httpx.codes.UNAUTHORIZED:
        raise click.ClickException(
            "The server refused the token. Set SHORTLIST_TOKEN to one from `shortlist token NAME`."
        )
    if response.status_code == httpx.codes.NOT_FOUND:
        raise click.ClickException(
            f"There is no {response.url.path} in your projects. "
            "It may have been deleted, or you may not be a member of its project."
        )
    if not response.is_success:
        raise click.ClickException(one_line(body["error"]))
    return body
