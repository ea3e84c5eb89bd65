"""Keeps a CSV cell from running as a formula in a spreadsheet, and undoes that on import."""

import re

_RISKY = r"[\t\r]|\s*[-=+@＝＋－＠]"
_is_risky = re.compile(_RISKY).match
# A cell that already looks guarded takes one more mark, so that unguard() is an exact inverse.
_looks_guarded = re.compile(f"'+(?:{_RISKY})").match
_is_plain_number = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?").fullmatch


def is_formula(cell: str) -> bool:
    return bool(_is_risky(cell)) and not _is_plain_number(cell)


def guard(cell: str) -> str:
    if cell[:1].isalnum():
        return cell
    return f"'{cell}" if is_formula(cell) or _looks_guarded(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if _looks_guarded(cell) else cell
