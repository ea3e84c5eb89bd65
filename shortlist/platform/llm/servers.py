"""The LLM servers that Shortlist may call: those in OLLAMA_HOST and those that staff added."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache

from django.conf import settings
from django.db import transaction

from shortlist.classifiers.llm import (
    CompatibleServer,
    LLMRefused,
    LLMServer,
    OllamaServer,
    Outage,
    open_server,
)
from shortlist.classifiers.llm.names import is_path
from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.models import Pull, Server, User
from shortlist.platform.projects.access import require_staff
from shortlist.platform.work import Lease, Step, WaitingError

MAX_SLOTS = 64


@dataclass(frozen=True)
class Host:
    client: LLMServer
    slots: int
    server_id: int | None = None  # None for one that only OLLAMA_HOST names

    @property
    def url(self) -> str:
        return self.client.url


@dataclass(frozen=True)
class HostState:
    url: str
    slots: int
    server_id: int | None
    kind: str
    can_pull: bool
    llms: list[str] = field(default_factory=list)
    error: str = ""
    # These are known only in detail.
    outside: bool = False
    on_gpu: dict[str, float] = field(default_factory=dict)
    identified_by: dict[str, str] = field(default_factory=dict)


@lru_cache(maxsize=64)
def _client(url: str, token: str, allow_cloud: bool) -> LLMServer:
    return open_server(url, token, allow_cloud)


def hosts() -> list[Host]:
    """A server that staff added takes the place of the same one in OLLAMA_HOST.

    It keeps that one's token unless it has its own.
    """
    cloud, found = settings.ALLOW_CLOUD_LLMS, {}
    for url in settings.OLLAMA_HOSTS:
        host = Host(_client(url, settings.OLLAMA_TOKEN, cloud), settings.OLLAMA_SLOTS)
        found[host.url] = host
    for server in Server.objects.all():
        token = server.token or (settings.OLLAMA_TOKEN if server.url in found else "")
        found[server.url] = Host(_client(server.url, token, cloud), server.slots, server.pk)
    return list(found.values())


def total_slots() -> int:
    return sum(host.slots for host in hosts())


def ollama_servers() -> list[OllamaServer]:
    return [host.client for host in hosts() if isinstance(host.client, OllamaServer)]


def host_states(in_detail: bool = False) -> list[HostState]:
    """Asks every server for its LLMs, which takes some seconds when one hangs."""

    def state(host: Host) -> HostState:
        client, can_pull = host.client, isinstance(host.client, OllamaServer)
        known = HostState(host.url, host.slots, host.server_id, client.kind, can_pull)
        try:
            known = replace(known, llms=client.llm_names())
        except (Outage, LLMRefused) as problem:
            return replace(known, error=str(problem))
        if in_detail:
            known = replace(known, outside=client.is_outside())
            with suppress(Outage, LLMRefused):
                known = replace(known, **asdict(client.details()))
        return known

    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(state, hosts()))


def llm_names() -> list[str]:
    """The LLMs to choose from."""
    names = {name for state in host_states() for name in state.llms}
    return sorted(names | {settings.DEFAULT_LLM} - {""})


@transaction.atomic
def add_server(user: User, url: str, slots: int | None = None, token: str | None = None) -> Server:
    require_staff(user)
    server, is_new = Server.objects.get_or_create(url=_address(url))
    if not is_new:
        raise ConflictError(f"{server} is already in the list. Edit it there.", "url")
    return change_server(user, server, slots, token)


def change_server(
    user: User, server: Server, slots: int | None = None, token: str | None = None
) -> Server:
    """What is None stays as it is, and an empty token removes the stored one.

    The address never changes: pointing a token at another machine would be a way to read it.
    """
    require_staff(user)
    if slots is not None and not 1 <= slots <= MAX_SLOTS:
        raise InputError(f"A server takes 1 to {MAX_SLOTS} requests at once.", "slots")
    if token and not (token.isascii() and token.isprintable()):
        raise InputError("A token holds plain ASCII characters only.", "token")
    given = {k: v for k, v in {"slots": slots, "token": token}.items() if v is not None}
    for name, value in given.items():
        setattr(server, name, value)
    server.save(update_fields=given)
    return server


@transaction.atomic
def set_server(user: User, url: str, slots: int | None = None, token: str | None = None) -> Server:
    """Add a server, or change what is given of one already known."""
    require_staff(user)
    server, _ = Server.objects.get_or_create(url=_address(url))
    return change_server(user, server, slots, token)


def _address(url: str) -> str:
    try:
        client = _client(url, "", settings.ALLOW_CLOUD_LLMS)
    except LLMRefused as refusal:  # Its message is about OLLAMA_HOST.
        raise InputError(
            "An address cannot hold user:password@. Give a bearer token instead."
            if "@" in url
            else "That is not an address. Write HOST, HOST:PORT or an http(s) URL.",
            "url",
        ) from refusal
    if len(client.url) > 255:
        raise InputError("The address is longer than 255 characters.", "url")
    if isinstance(client, CompatibleServer):
        try:
            client.require_permitted()
        except LLMRefused as refusal:
            raise InputError(str(refusal), "url") from refusal
    return client.url


def create_pull(user: User, server_url: str, name: str) -> Pull:
    require_staff(user)
    _ollama_at(server_url)
    if name.startswith("hf:") or is_path(name):
        raise InputError(
            "Import a Hugging Face model or a GGUF file with `shortlist up --llm NAME`.", "name"
        )
    return Pull.objects.create(server_url=server_url, name=name, created_by=user)


def plan_pull(pull: Pull) -> list[Step]:
    return [] if pull.stage == "Pulled" else [Step(download, queue="llm")]


def download(pull: Pull, lease: Lease) -> None:
    try:
        for status, done, total in _ollama_at(pull.server_url).pull(pull.name):
            lease.progress(status, done, total)
    except LLMRefused as refusal:
        raise InputError(str(refusal)) from refusal
    except Outage as outage:
        raise WaitingError(str(outage), seconds=15) from outage
    with lease.commit():
        pull.store(stage="Pulled")


def _ollama_at(url: str) -> OllamaServer:
    for server in ollama_servers():
        if server.url == url:
            return server
    raise InputError(
        "That is not one of Shortlist's Ollama servers, and only those can pull.", "server_url"
    )
