"""The body of a chat request, and the check of the reply to it."""

import hashlib
import json
from typing import Any

from shortlist.classifiers.llm.chances import TOP_TOKENS
from shortlist.classifiers.llm.prompts import STYLES, build_prompt
from shortlist.classifiers.llm.questions import LLM, Answer, Question
from shortlist.classifiers.tags.sets import join_tags

REASONING_CHARACTERS = 400
JSON_TOKENS = 48  # braces, keys and the white space that the grammar allows
TOKENS_BETWEEN_TAGS = 8
KEEP_ALIVE = "30m"


def reply_budget(llm: LLM, question: Question) -> int:
    """Tokens that are enough for any valid reply: a token is never less than a byte."""
    longest = max(len(json.dumps(label)) for label in question.candidates)
    if STYLES[question.style].several:
        longest = (longest + TOKENS_BETWEEN_TAGS) * len(question.candidates)
    reasoning = REASONING_CHARACTERS if STYLES[question.style].reasons else 0
    return JSON_TOKENS + longest + reasoning + llm.thinking_tokens


def reply_schema(question: Question) -> dict[str, Any]:
    """Ollama makes this a grammar, which generates the properties in this order."""
    properties: dict[str, Any] = {}
    if STYLES[question.style].reasons:
        properties["reasoning"] = {"type": "string", "maxLength": REASONING_CHARACTERS}
    label = {"type": "string", "enum": list(question.candidates)}
    if STYLES[question.style].several:
        properties["labels"] = {"type": "array", "items": label, "maxItems": len(label["enum"])}
    else:
        properties["label"] = label
    return {"type": "object", "properties": properties, "required": list(properties)}


def chat_request(llm: LLM, question: Question, prompt: str) -> dict[str, Any]:
    return {
        "model": llm.tag,
        "messages": [{"role": "user", "content": prompt}],
        "format": reply_schema(question),
        "stream": False,
        "think": llm.think,  # on when omitted
        # Without these two, Ollama cuts the start off a long prompt and answers 200.
        "truncate": False,
        "shift": False,
        "keep_alive": KEEP_ALIVE,
        "options": {
            "num_ctx": llm.num_ctx,
            "num_predict": reply_budget(llm, question),
            "temperature": 0,
            "seed": 0,
            # The usual penalties work against a label that the prompt has just shown.
            "repeat_penalty": 1,
            "presence_penalty": 0,
            "frequency_penalty": 0,
        },
        **({"logprobs": True, "top_logprobs": TOP_TOKENS} if question.wants_chances else {}),
    }


def request_key(llm: LLM, question: Question) -> str:
    """Equal for identical requests to the same weights, whatever their tag."""
    request = chat_request(llm, question, build_prompt(question)) | {"model": llm.digest}
    return hashlib.sha256(json.dumps(request).encode()).hexdigest()


def storable(text: str) -> str:
    """Without NUL and lone surrogates, which a model can emit and PostgreSQL cannot hold."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def reply_field(reply: str, name: str) -> str | None:
    value = _reply_value(reply, name)
    return value if isinstance(value, str) else None


def _reply_value(reply: str, name: str) -> Any:
    try:
        fields = json.loads(reply)
    except (ValueError, RecursionError):
        return None
    return fields.get(name) if isinstance(fields, dict) else None


def check_reply(question: Question, reply: str, done_reason: str) -> tuple[str | None, str]:
    """The label, or None and the problem. Some models ignore the schema, so trust none."""
    if done_reason == "length":
        return None, "The LLM ran out of tokens before it gave a label."
    if done_reason != "stop":
        return None, "The LLM stopped before its reply was complete."
    if STYLES[question.style].several:
        return _check_tags(question, _reply_value(reply, "labels"))
    label = reply_field(reply, "label")
    if label is None:
        return None, "The reply is not JSON with a label."
    if label not in question.candidates:
        return None, "The reply's label is not one of the candidates."
    return label, ""


def _check_tags(question: Question, tags: Any) -> tuple[str | None, str]:
    if not isinstance(tags, list):
        return None, "The reply is not JSON with a list of labels."
    if any(tag not in question.candidates for tag in tags):
        return None, "One of the reply's labels is not among the candidates."
    return join_tags(tags), ""


def reasoning_of(answer: Answer) -> str:
    """The reasoning that a chain-of-thought or explain reply gave, or ""."""
    return storable(reply_field(answer.reply, "reasoning") or "").strip()
