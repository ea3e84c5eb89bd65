"""What identifies a model on an OpenAI-compatible server, where there is no digest.

Only facts that outlast a restart count. `created` is the time of the request, and the context size
is a setting.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

LLAMA_CPP_FACTS = {
    "n_params": "parameters",
    "size": "bytes",
    "n_vocab": "vocabulary",
    "n_embd": "width",
    "n_ctx_train": "trained context",
}


@dataclass(frozen=True)
class Listed:
    name: str
    facts: Mapping[str, Any]
    context: int | None = None
    may_think: bool = True
    writes: bool = True

    @property
    def digest(self) -> str:
        """A hash of the facts. Models and replies store it, so the facts' names must not change."""
        known = json.dumps([self.name, self._known], sort_keys=True)
        return hashlib.sha256(known.encode()).hexdigest()

    @property
    def has_facts(self) -> bool:
        return bool(self._known)

    @property
    def in_words(self) -> str:
        facts = [
            f"{name} {value:,}" if isinstance(value, int) else f"{name} {value}"
            for name, value in self._known.items()
        ]
        return f"its name, {', '.join(facts)}" if facts else "its name alone"

    @property
    def _known(self) -> dict[str, Any]:
        return {name: value for name, value in self.facts.items() if value}


def on_llama_cpp(entry: Mapping[str, Any], properties: Mapping[str, Any]) -> Listed:
    """Identify a llama.cpp model from the `properties` of /props, wherever its file lies."""
    meta, template = entry["meta"], properties.get("chat_template")
    file = re.split(r"[/\\]", properties.get("model_path") or "")[-1]
    settings = properties.get("default_generation_settings") or {}
    return Listed(
        entry["id"],
        {"file": file} | {name: meta.get(key) for key, name in LLAMA_CPP_FACTS.items()},
        context=meta.get("n_ctx") or settings.get("n_ctx"),
        may_think=not template or bool(re.search("think|reason", template, re.IGNORECASE)),
    )


def on_lm_studio(entry: Mapping[str, Any], models: list[Any]) -> Listed:
    """Identify an LM Studio model among the `models` of /api/v1/models.

    A loaded one may go by a name of its own.
    """
    name = entry["id"]
    for model in models:
        loaded = [each for each in model.get("loaded_instances") or [] if each["id"] == name]
        if loaded or model["key"] == name:
            facts = {
                "model": model["key"],
                "publisher": model.get("publisher"),
                "quantisation": (model.get("quantization") or {}).get("name"),
                "bytes": model.get("size_bytes"),
            }
            context = loaded[0]["config"].get("context_length") if loaded else None
            context = context or model.get("max_context_length")
            return Listed(name, facts, context, writes=model.get("type") != "embedding")
    return elsewhere(entry)


def elsewhere(entry: Mapping[str, Any]) -> Listed:
    """Identify a model by its name, and on vLLM by the repository or folder that was loaded."""
    return Listed(entry["id"], {"source": entry.get("root")}, entry.get("max_model_len"))
