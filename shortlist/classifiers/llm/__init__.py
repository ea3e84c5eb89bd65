"""Asking an LLM for a label: the question, its prompt, and the server that answers."""

from shortlist.classifiers.llm.chat import request_key
from shortlist.classifiers.llm.compatible_server import CompatibleServer
from shortlist.classifiers.llm.names import ollama_tag
from shortlist.classifiers.llm.ollama_server import OllamaServer
from shortlist.classifiers.llm.opening import open_server
from shortlist.classifiers.llm.prompts import build_prompt, estimate_tokens
from shortlist.classifiers.llm.questions import (
    LLM,
    Answer,
    Ask,
    Example,
    LLMRefused,
    Outage,
    Question,
)
from shortlist.classifiers.llm.replies import reasoning_of
from shortlist.classifiers.llm.server import LLMServer, NotServed

__all__ = [
    "LLM",
    "Answer",
    "Ask",
    "CompatibleServer",
    "Example",
    "LLMRefused",
    "LLMServer",
    "NotServed",
    "OllamaServer",
    "Outage",
    "Question",
    "build_prompt",
    "estimate_tokens",
    "ollama_tag",
    "open_server",
    "reasoning_of",
    "request_key",
]
