"""Reads the files that people upload as rows with a text and a label. Needs no Django."""

from shortlist.platform.datasets.intake.options import IntakeError, Limits, NeedsInput, Options
from shortlist.platform.datasets.intake.survey import Survey, survey
from shortlist.platform.datasets.intake.table import SetAside, Table, TableRow, open_table, storable

__all__ = [
    "IntakeError",
    "Limits",
    "NeedsInput",
    "Options",
    "SetAside",
    "Survey",
    "Table",
    "TableRow",
    "open_table",
    "storable",
    "survey",
]
