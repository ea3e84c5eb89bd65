"""An experiment's results as a file."""

import re
from dataclasses import fields

from django.http import HttpResponse

from shortlist.platform.experiments.results import Result, results_of
from shortlist.platform.exports.writers import csv_line
from shortlist.platform.models import Experiment

CONTENT_TYPES = {"csv": "text/csv", "md": "text/markdown"}
COLUMNS = [f.name for f in fields(Result) if f.name not in ("settings", "cells", "weights")]


def download_results(experiment: Experiment, extension: str) -> HttpResponse:
    results = results_of(experiment)
    partial = "" if experiment.is_ready else "-partial"
    name = f"experiment-{experiment.number}{partial}.{extension}"
    return HttpResponse(
        as_csv(results) if extension == "csv" else as_markdown(results),
        content_type=f"{CONTENT_TYPES[extension]}; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


def as_csv(results: list[Result]) -> str:
    """Every figure, unrounded, with shares as fractions."""

    def cell(value: object) -> str:
        if isinstance(value, list):
            return " ".join(map(str, value))
        return "" if value is None else str(value)

    rows = [[cell(getattr(result, column)) for column in COLUMNS] for result in results]
    return "".join(map(csv_line, [COLUMNS, *rows]))


def as_markdown(results: list[Result]) -> str:
    """A table for reading, without the columns that are empty throughout."""
    rows = [_readable(result) for result in results]
    headings = [heading for heading in (rows[0] if rows else []) if any(r[heading] for r in rows)]
    lines = [headings, ["---"] * len(headings)]
    lines += [[re.sub(r"[|\\<>\[\]*_`]", r"\\\g<0>", row[h]) for h in headings] for row in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _readable(result: Result) -> dict[str, str]:
    def number(value: float | None, digits: int = 1, times: float = 1) -> str:
        return "" if value is None else f"{value * times:.{digits}f}"

    def percent(value: float | None, spread: float | None = None) -> str:
        return number(value, times=100) + ("" if spread is None else f" ± {spread * 100:.1f}")

    return {
        "Method": result.name,
        "LLM": result.llm,
        "Training rows": str(result.train_size),
        "Accuracy, %": percent(result.accuracy, result.accuracy_sd),
        "Macro-F1, %": percent(result.macro_f1, result.macro_f1_sd),
        "Mean rank": number(result.mean_rank),
        "p against the best": "best" if result.best else number(result.p_value, 3),
        "Invalid, %": percent(result.invalid),
        "Examples with the label, %": percent(result.label_share),
        "Selection, ms": number(result.selection_milliseconds, 2),
        "LLM, s": number(result.llm_seconds, 2),
        "Calls": number(result.llm_calls, 2),
        "Examples": number(result.examples),
        "Prompt tokens": number(result.prompt_tokens, 0),
        "Fewer calls, %": percent(result.llm_calls_reduction),
        "Fewer examples, %": percent(result.examples_reduction),
        "Fewer tokens, %": percent(result.prompt_tokens_reduction),
    }
