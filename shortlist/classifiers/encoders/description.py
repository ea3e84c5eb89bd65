"""How an encoder is meant to be used, from the files that sentence-transformers puts beside it."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

from shortlist.classifiers.encoders.pooling import MODES, Dense, Pooling, Step, unit
from shortlist.classifiers.encoders.safetensors import WEIGHTS, map_arrays

CONFIG = "config.json"
# Every file that may be read here.
DESCRIPTIONS = re.compile(
    r"(config|modules|sentence_bert_config|config_sentence_transformers|tokenizer_config)\.json"
    r"|\d+_\w+/(config\.json|model\.safetensors)"
)
MAX_TOKENS = 256
USUAL_MODULES = [{"type": "Pooling", "path": "1_Pooling"}]
E5 = "query: "
BY_NAME = {r"(^|[-_])e5([-_:]|$)": E5, "nomic-embed-text": "classification: "}
# By the SHA-256 of its weights, e5-small-v2 is known in a folder of any name.
BY_WEIGHTS = {"45bfa60070649aae2244fbc9d508537779b93b6f353c17b0f95ceccb1c5116c1": E5}
EVERY_PREFIX = ("", *BY_NAME.values())


@dataclass(frozen=True)
class Description:
    max_tokens: int = MAX_TOKENS
    lower_case: bool = False
    prefix: str = ""
    pooling: Pooling = field(default_factory=Pooling)
    has_pooling: bool = False  # whether a file names the pooling
    files: tuple[Path, ...] = ()  # that it was read from


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path.name} is not JSON: {error}") from error


def read_description(folder: Path) -> Description:
    files = []

    def read(file: str) -> Any:
        if not (folder / file).is_file():
            return {}
        files.append(folder / file)
        return read_json(folder / file)

    reading = read("sentence_bert_config.json")
    longest = reading.get("max_seq_length") or read("tokenizer_config.json").get("model_max_length")
    prefix = _prefix(read("config_sentence_transformers.json"))
    pooling: dict[str, Any] = {}
    steps: list[Step] = []
    for module in read("modules.json") or USUAL_MODULES:
        kind, path = module["type"].rpartition(".")[2], module["path"]
        if kind == "Pooling":
            pooling = read(f"{path}/{CONFIG}")
        elif kind == "Normalize":
            steps.append(unit)
        elif kind == "Dense":
            files.append(weights := folder / path / WEIGHTS)
            steps.append(_dense(read(f"{path}/{CONFIG}"), weights))
        elif kind != "Transformer":
            raise ValueError(f"its module {kind} is not supported")
    return Description(
        max_tokens=int(min(longest or MAX_TOKENS, MAX_TOKENS)),
        lower_case=bool(reading.get("do_lower_case")),
        prefix=prefix,
        pooling=Pooling(_modes(pooling), pooling.get("include_prompt", True), tuple(steps)),
        has_pooling=bool(pooling),
        files=tuple(files),
    )


def _prefix(config: dict[str, Any]) -> str:
    """The prefix that the config sets by default. Other prompts are for searching."""
    prompts = {key.lower(): prompt for key, prompt in (config.get("prompts") or {}).items()}
    return prompts.get((config.get("default_prompt_name") or "classification").lower()) or ""


def _modes(config: dict[str, Any]) -> tuple[str, ...]:
    flagged = [
        mode
        for mode in MODES
        if any(config.get(f"pooling_mode_{mode}{end}") for end in ("", "_token", "_tokens"))
    ]
    named = config.get("pooling_mode") or flagged or "mean"
    modes = (named,) if isinstance(named, str) else tuple(named)
    if unknown := set(modes) - set(MODES):
        raise ValueError(f"its pooling, {', '.join(sorted(unknown))}, is not supported")
    return modes


def _dense(config: dict[str, Any], weights: Path) -> Dense:
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in ("Tanh", "Identity"):
        raise ValueError(f"its Dense module's activation, {activation}, is not supported")
    on_tokens = config.get("module_input_name", "sentence_embedding") != "sentence_embedding"
    if on_tokens or config.get("use_residual"):
        raise ValueError("its Dense module must be a plain one, on the pooled vector")
    if not weights.is_file():
        raise ValueError(f"its Dense module has no {WEIGHTS}")
    arrays = {name: array.astype("f") for name, array in map_arrays(weights).items()}
    return Dense(arrays["linear.weight"], arrays.get("linear.bias"), activation == "Tanh")


def known_prefix(name: str, weights_sha256: str = "") -> str:
    last = PurePath(name).name.lower()
    named = (prefix for pattern, prefix in BY_NAME.items() if re.search(pattern, last))
    return BY_WEIGHTS.get(weights_sha256) or next(named, "")
