from django.apps import AppConfig
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured


class PlatformConfig(AppConfig):
    name = "shortlist.platform"

    def ready(self) -> None:
        """A bad address stops the start, rather than every page that lists LLMs."""
        if not settings.OLLAMA_HOSTS:
            return
        from shortlist.classifiers.llm import LLMRefused, open_server

        for address in settings.OLLAMA_HOSTS:
            try:
                open_server(address).close()
            except LLMRefused as refusal:
                raise ImproperlyConfigured(str(refusal)) from refusal
