"""JSON and JSON Lines: finds the records."""

import json
from collections.abc import Iterator
from dataclasses import replace

import ijson

from shortlist.classifiers.data.cells import decoder
from shortlist.platform.datasets.intake import names
from shortlist.platform.datasets.intake.decoding import TextFile
from shortlist.platform.datasets.intake.json_cells import Parsed, as_json, raw_of
from shortlist.platform.datasets.intake.json_events import DEEPEST_NESTING, feed_of
from shortlist.platform.datasets.intake.json_frames import frame_records
from shortlist.platform.datasets.intake.options import IntakeError, NeedsInput, Options, quoted
from shortlist.platform.datasets.intake.raw import RawTable


def read_json(file: TextFile, options: Options, *, named_lines: bool) -> RawTable:
    """`named_lines` says that the file's name promises JSON Lines, which may not be so."""
    used: dict[str, str | int] = {"encoding": file.encoding}
    if not options.records_key and _is_json_lines(file, named_lines):
        return raw_of("jsonl", lambda: json_lines(file), file.limits, used)
    if not options.records_key and (records := frame_records(file)):
        return raw_of("json", records, file.limits, used)
    lists = _lists(file)
    key = _records_key(lists, options.records_key)
    used["records_key"] = key
    raw = raw_of("json", lambda: _items(file, key), file.limits, used)
    return replace(raw, choices={"records_key": list(lists)} if key else {})


def _is_json_lines(file: TextFile, named_lines: bool) -> bool:
    start = file.start(file.limits.row_characters).lstrip()
    try:
        first, end = decoder.raw_decode(start)
    except (ValueError, RecursionError):
        return named_lines and not start.startswith("[")
    if start[end:].strip():
        return "\n" not in start[:end]
    # A lone object is one record, or it wraps them and may have a "message" or "title" of its own.
    keys = first if isinstance(first, dict) else {}
    return any(
        isinstance(value, str) and (names.is_text(key) if named_lines else key == "text")
        for key, value in keys.items()
    )


def json_lines(file: TextFile) -> Iterator[Parsed]:
    for number, line in enumerate(file.lines(), start=1):
        if line.strip():
            try:
                value = decoder.decode(line)
                if line.count("[") + line.count("{") > DEEPEST_NESTING:
                    as_json(value)  # raises here, where the line can still be set aside
                yield number, value, ""
            except json.JSONDecodeError as error:
                yield number, line.rstrip("\r\n"), f"Not valid JSON: {error.msg}."
            except RecursionError:
                yield number, line.rstrip("\r\n"), "The JSON is nested too deeply."


def _lists(file: TextFile) -> dict[str, set[str]]:
    """Each list that is not inside another, by its dotted key, with the keys of its objects."""
    lists: dict[str, set[str]] = {}
    path: list[str] = []  # the keys that lead here, outside a list
    depth = 0
    inside, list_depth = None, 0
    with feed_of(file, file.limits) as feed:
        # Not ijson.parse: its path for each value takes memory by the square of the depth.
        for event, value in ijson.basic_parse(feed):
            if event == "map_key":
                if inside is None:
                    path[depth - 1 :] = [value]
                elif depth == list_depth + 1:
                    inside.add(value)
                    file.limits.check_columns(len(inside))
            elif event in ("start_map", "start_array"):
                if inside is None and event == "start_array":
                    inside = lists[".".join(path[:depth])] = set()
                    list_depth = depth + 1
                    file.limits.check_columns(len(lists))
                depth += 1
                if depth > DEEPEST_NESTING:
                    raise IntakeError(
                        f"The JSON is nested too deeply: past {DEEPEST_NESTING} levels. "
                        "Export flat records."
                    )
            elif event in ("end_map", "end_array"):
                depth -= 1
                if depth < list_depth:
                    inside = None
            if inside is None or depth == list_depth:
                feed.record_characters = 0
    return lists


def _records_key(lists: dict[str, set[str]], wanted: str | None) -> str:
    if "" in lists:
        return ""
    if wanted in lists:
        return wanted
    of_objects = [key for key in lists if lists[key] and not key.startswith("schema.")]
    if not of_objects and len(lists) != 1 and not (wanted and lists):
        raise IntakeError(
            'The JSON holds no list of records, such as [{"text": "...", "label": "..."}].'
        )
    with_text = [key for key in of_objects if any(map(names.is_text, lists[key]))]
    likely = with_text or of_objects or list(lists)
    if len(likely) == 1 and not wanted:
        return likely[0]
    cause = f"has no list under {quoted([wanted])}" if wanted else "holds several lists"
    raise NeedsInput(
        f"The JSON {cause}. Choose the key of the records: {quoted(lists)}.", "records_key", lists
    )


def _items(file: TextFile, key: str) -> Iterator[Parsed]:
    with feed_of(file, None) as feed:  # _lists has checked the records' sizes
        for number, value in enumerate(ijson.items(feed, f"{key}.item" if key else "item"), 1):
            yield number, value, ""
