"""A GGUF file's chat template, in the form that Ollama takes.

Ollama only compares the file's Jinja with a few that it knows, and otherwise sends bare prompts.
Shortlist sends one message from the user, so the text before and after it is all that is needed.
"""

import json
import re
from collections.abc import Mapping
from datetime import date
from typing import Any

from jinja2.sandbox import ImmutableSandboxedEnvironment

from shortlist.local import StartError

MESSAGE = "ShortlistMessage"
# Some templates state the date. With today's, each import would get another digest.
DAY = date(2026, 1, 1)
# Transformers' own tag, which marks replies for training.
GENERATION = re.compile(r"(\{%-?\s*)(end)?generation(\s*-?%\})")
# Never reached. Ollama learns from it that the model can think, and between which tags.
THINKING = "{{ else }}<think>{{ .Thinking }}</think>"


def ollama_template(metadata: Mapping[str, Any], name: str) -> str:
    source = metadata.get("tokenizer.chat_template")
    if not source:
        raise StartError(
            f"{name} has no chat template, so it would be sent bare prompts. "
            "Choose the instruct or chat version of the model."
        )
    try:
        plain, thinking = (_turn(source, metadata, thinks) for thinks in (False, True))
    except Exception as error:  # A template is a program, and may raise anything.
        raise StartError(
            f"The chat template of {name} cannot be used: {error}\n"
            "Serve the file with llama.cpp, and add that server's address."
        ) from error
    can_think = plain != thinking and "<think>" in source
    turn = (
        "{{ if $.Think }}" + thinking + "{{ else }}" + plain + "{{ end }}" + THINKING
        if can_think
        else plain
    )
    return '{{ range .Messages }}{{ if eq .Role "user" }}' + turn + "{{ end }}{{ end }}"


def _turn(source: str, metadata: Mapping[str, Any], thinks: bool) -> str:
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    source = GENERATION.sub(lambda tag: tag[1] + ("endif" if tag[2] else "if 1") + tag[3], source)
    text = environment.from_string(source).render(
        messages=[{"role": "user", "content": MESSAGE}],
        add_generation_prompt=True,
        # As Transformers gives them. In Jinja, a name that is left out `is not none`.
        tools=None,
        documents=None,
        enable_thinking=thinks,
        bos_token=_token(metadata, "bos"),
        eos_token=_token(metadata, "eos"),
        strftime_now=DAY.strftime,
        raise_exception=_refuse,
    )
    if metadata.get("tokenizer.ggml.add_bos_token", True):  # Then the tokenizer puts it there.
        text = text.removeprefix(_token(metadata, "bos")) if "bos_token" in source else text
    if MESSAGE not in text:
        raise ValueError("it leaves out the user's message")
    # In quotes, so that nothing in them is read as part of Ollama's template.
    quoted = [json.dumps(part, ensure_ascii=False) for part in text.split(MESSAGE)]
    return "{{ .Content }}".join("{{ " + part + " }}" for part in quoted)


def _token(metadata: Mapping[str, Any], name: str) -> str:
    number = metadata.get(f"tokenizer.ggml.{name}_token_id")
    return "" if number is None else metadata["tokenizer.ggml.tokens"][number]


def _refuse(message: str) -> None:
    raise ValueError(message)
