"""What `shortlist up` does with --llm."""

import os
from pathlib import Path

from shortlist.local import StartError, console


def choose(name: str) -> str:
    """Make it the default LLM, before the settings are read. Gives what `provide` takes."""
    from shortlist.classifiers.llm import names

    path = Path(name)
    if name.startswith("~/"):
        path = path.expanduser()
    if (names.is_path(name) or name.endswith(names.GGUF)) and path.is_file():
        name = str(path.absolute())
        os.environ["SHORTLIST_LLM"] = names.llm_name(names.ollama_tag(name))
    else:
        os.environ["SHORTLIST_LLM"] = name
    return name


def provide(name: str, is_private: bool) -> None:
    """Put the LLM on each Ollama server, unless an OpenAI-compatible one serves it."""
    from django.conf import settings

    from shortlist.classifiers.llm import LLMRefused, NotServed, OllamaServer, Outage, open_server
    from shortlist.local.ollama import provide_llm

    token, allow_cloud = settings.OLLAMA_TOKEN, settings.ALLOW_CLOUD_LLMS
    servers = [open_server(host, token, allow_cloud) for host in settings.OLLAMA_HOSTS]
    absences = []
    may_be_served = False  # by an OpenAI-compatible server that is down
    for server in sorted(servers, key=lambda each: isinstance(each, OllamaServer)):
        try:
            if isinstance(server, OllamaServer):
                provide_llm(server, name)
            server.describe(name)
            if not isinstance(server, OllamaServer):
                return
        except NotServed as absence:
            absences.append(str(absence))
        except (LLMRefused, Outage) as error:
            if is_private or (isinstance(error, LLMRefused) and not may_be_served):
                raise StartError(str(error)) from error
            may_be_served |= not isinstance(server, OllamaServer)
            console.print(f"{error} Jobs that need it will wait.")
    if absences and len(absences) == len(servers):
        raise StartError(" ".join(absences))
