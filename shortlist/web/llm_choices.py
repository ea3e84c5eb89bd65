"""The LLMs that a form offers, also while a server does not answer."""

from dataclasses import dataclass

from django.conf import settings

from shortlist.platform.llm import servers
from shortlist.platform.models import Project


@dataclass(frozen=True)
class LLMChoices:
    names: list[str]
    outages: list[str]


def llm_choices(project: Project, chosen: list[str]) -> LLMChoices:
    """A server that is down cannot list its LLMs, and work waits for it.

    So the ones that were just `chosen`, and those that the project has used, stay on offer.
    """
    states = servers.host_states()
    names = {settings.DEFAULT_LLM, *(name for state in states for name in state.llms)}
    outages = [state.error for state in states if state.error]
    if outages:
        names |= {name for name in chosen if len(name) <= 255 and name.isprintable()}
        names |= set(project.models.exclude(llm=None).values_list("llm_name", flat=True))
    return LLMChoices(sorted(names - {""}), outages)
