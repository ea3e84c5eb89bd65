"""Asking an LLM for a label: the question, its prompt, and the Ollama server that answers."""

from shortlist.classifiers.llm.chat import reasoning_of, request_key
from shortlist.classifiers.llm.names import ollama_tag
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
from shortlist.classifiers.llm.server import OllamaServer

__all__ = [
    "LLM",
    "Answer",
    "Ask",
    "Example",
    "LLMRefused",
    "OllamaServer",
    "Outage",
    "Question",
    "build_prompt",
    "estimate_tokens",
    "ollama_tag",
    "reasoning_of",
    "request_key",
]
