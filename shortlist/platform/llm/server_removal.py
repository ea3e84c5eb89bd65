"""Removing an LLM server, and seeing first what depends on it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from django.conf import settings
from django.db.models import Q

from shortlist.classifiers.llm import LLMRefused, Outage, ollama_tag, open_server
from shortlist.platform.errors import ConflictError
from shortlist.platform.llm.servers import Host, hosts
from shortlist.platform.models import (
    ACTIVE,
    Consultation,
    Experiment,
    Model,
    Project,
    Run,
    Server,
    Status,
    User,
    Work,
)
from shortlist.platform.projects.access import require_staff

SERVED_ENCODER = "ollama:"


@dataclass
class Use:
    """What a project has that needs an LLM or an encoder which it would lose with the server."""

    project: Project
    lost: set[str] = field(default_factory=set)
    ready_models: set[Work] = field(default_factory=set)
    under_way: set[Work] = field(default_factory=set)

    @property
    def is_promoted(self) -> bool:
        return self.project.promoted_model in self.ready_models


def remove_server(user: User, server: Server, in_use: bool = False) -> None:
    """Unless it may be `in_use`, this is refused while programs or running work depend on it."""
    require_staff(user)
    if not in_use and (uses := [x for x in uses_of(server) if x.is_promoted or x.under_way]):
        names = ", ".join(f"“{use.project}”" for use in uses)
        raise ConflictError(
            f"Promoted models or running work of {names} need what no server but {server} is "
            "known to have. Confirm that it is to be removed all the same.",
            "in_use",
        )
    server.delete()


def is_set_at_start(server: Server) -> bool:
    """Such a server stays in use. Removing it only takes back what staff have set for it."""
    cloud = settings.ALLOW_CLOUD_LLMS
    return any(open_server(url, "", cloud).url == server.url for url in settings.OLLAMA_HOSTS)


def uses_of(server: Server) -> list[Use]:
    """Asks every server what it has. If this one does not answer, it may have anything."""
    if is_set_at_start(server):
        return []
    with ThreadPoolExecutor(8) as threads:
        held = dict(threads.map(lambda host: (host.url, _held_by(host)), hosts()))
    own = held.pop(server.url, None)
    elsewhere = {key for keys in held.values() for key in keys or ()}
    uses: dict[int, Use] = {}
    for work, name in _needing(lambda key: key not in elsewhere and (own is None or key in own)):
        if work.project_id not in uses:
            uses[work.project_id] = Use(work.project)
        use = uses[work.project_id]
        use.lost.add(name)
        (use.under_way if work.is_active else use.ready_models).add(work)
    return sorted(uses.values(), key=lambda use: (use.project.name, use.project.pk))


def _held_by(host: Host) -> set[str] | None:
    """Returns digests, by which an LLM is known, and tags, by which an encoder is."""
    try:
        digests = host.client.digests()
    except (Outage, LLMRefused):
        return None
    return {*digests.values(), *map(str.lower, digests)}


def _needing(
    is_lost: Callable[[str], bool],
) -> Iterator[tuple[Model | Run | Consultation | Experiment, str]]:
    """Yields each ready model and each active work with the name of what it would lack."""
    is_served = Q(llm__isnull=False) | Q(report__encoder__startswith=SERVED_ENCODER)
    for part in Model.with_parts.filter(is_served).select_related("leader").iterator(20):
        if part.whole.status not in (*ACTIVE, Status.SUCCEEDED):
            continue
        needs = {}
        if part.llm and (part.policy is None or part.policy.get("llm")):
            needs[part.llm["name"]] = part.llm["digest"]
        if (encoder := part.report.get("encoder") or "").startswith(SERVED_ENCODER):
            needs[encoder] = ollama_tag(encoder.removeprefix(SERVED_ENCODER)).lower()
        for name in (name for name, key in needs.items() if is_lost(key)):
            yield part.whole, name
            yield from ((run, name) for run in part.whole.runs.filter(status__in=ACTIVE))
    for consultation in Consultation.objects.filter(status__in=ACTIVE):
        if consultation.llm and is_lost(consultation.llm["digest"]):
            yield consultation, consultation.llm["name"]
    for experiment in Experiment.objects.filter(status__in=ACTIVE):
        llms = experiment.llms.items()
        yield from ((experiment, name) for name, llm in llms if is_lost(llm["digest"]))
