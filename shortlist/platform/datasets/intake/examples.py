"""Lists of examples that are no tables: fastText's lines, and Rasa's intents."""

import json
import re
from collections.abc import Generator, Iterator
from typing import Any

import yaml

from shortlist.platform.datasets.intake.decoding import TextFile
from shortlist.platform.datasets.intake.options import IntakeError, in_units
from shortlist.platform.datasets.intake.raw import RawTable, Record, spool

RASA_MARKDOWN = re.compile(r"^## *intent *:", re.MULTILINE)
RASA_YAML = re.compile(r"(?<![^\r\n])nlu:\s")
_MARKED_LINE = re.compile(r"^\s*__label__[^\s,]+,?\s|\s__label__[^\s,]+\s*$")
_MARKED_LABEL = re.compile(r"(?<!\S)__label__([^\s,]+)(?: ?,)?\s*")
# As in `[Paris](city)` and `[Paris]{"entity": "city"}`.
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]*\)|\{[^{}]*\}|\[\{[^\[\]]*\}\])")


def are_marked(lines: list[str]) -> bool:
    """One text may mention the mark. A table has more cells than a text and its label."""
    marked = [line for line in lines if _MARKED_LINE.search(line)]
    is_table = all(_MARKED_LABEL.sub("", line).strip().count("\t") for line in marked)
    is_common = len(marked) > 1 and 10 * len(marked) >= len(lines)
    return not is_table and (is_common or 2 * len(marked) >= len(lines))


def read_marked_lines(file: TextFile) -> RawTable:
    def records() -> Generator[Record, None, None]:
        for number, line in enumerate(file.lines(), start=1):
            labels = _MARKED_LABEL.findall(line)
            cell = json.dumps(labels, ensure_ascii=False) if labels[1:] else "".join(labels)
            yield Record(number, [_MARKED_LABEL.sub("", line).strip(), cell])

    return RawTable("fasttext", records, {"encoding": file.encoding}, ["text", "label"])


def read_rasa_markdown(file: TextFile) -> RawTable:
    def records() -> Generator[Record, None, None]:
        intent = ""
        for number, line in enumerate(file.lines(), start=1):
            if line.startswith("##"):
                kind, _, name = line[2:].partition(":")
                intent = name.strip() if kind.strip() == "intent" else ""
            elif intent and line.lstrip().startswith(("-", "*", "+")):
                yield _example(number, line.lstrip()[1:], intent)

    return RawTable("rasa", records, {"encoding": file.encoding}, ["text", "intent"])


def read_rasa_yaml(file: TextFile) -> RawTable:
    most = file.limits.row_characters
    if len(content := file.start(most + 1)) > most:
        raise IntakeError(f"A YAML file may take {in_units(most)}. Save its examples as CSV.")
    try:
        # This loader makes nothing but strings, lists and dicts, so `yes` and `01` stay as typed.
        document = yaml.load(content, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        line = f" on line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise IntakeError(f"The file is not valid YAML{line}. Mend it there.") from error

    def records() -> Iterator[Record]:
        size = 0
        for number, (text, intent) in enumerate(_intents(document), start=1):
            # An alias repeats examples at no cost.
            file.limits.check_file(size := size + len(text) + len(intent))
            file.limits.check_rows(number)
            yield _example(number, text, intent)

    spooled = spool(records(), file.path.with_name("examples"))
    return RawTable("rasa", spooled, {"encoding": file.encoding}, ["text", "intent"])


def _intents(document: Any) -> Iterator[tuple[str, str]]:
    for item in document.get("nlu", []) if isinstance(document, dict) else []:
        match item:
            case {"intent": str(intent), "examples": str(lines)}:
                yield from ((line.strip().removeprefix("-"), intent) for line in lines.split("\n"))
            case {"intent": str(intent), "examples": list(examples)}:
                texts = (each.get("text") if isinstance(each, dict) else each for each in examples)
                yield from ((text if isinstance(text, str) else "", intent) for text in texts)


def _example(number: int, text: str, intent: str) -> Record:
    return Record(number, [_ENTITY.sub(r"\1", text).strip(), intent] if text.strip() else [])
