"""Keeps a CSV cell from running as a formula in a spreadsheet, and undoes that on import.

A spreadsheet that expects semicolons or tabs does not see the quotation marks of a file with
commas. It starts a new cell at every such sign and line break, so those places are guarded too.
They take a space without width, because an apostrophe there may be the text's own, as in `';'+x`.
"""

import re

INNER_MARK = "\u200b"
_SIGNS = "-+@＋－＠"
_RISKY = rf"[\t\r]|\s*+[{_SIGNS}=＝]"
_is_risky = re.compile(_RISKY).match
# A cell that already looks guarded takes one more mark, so that unguard() is an exact inverse.
_looks_guarded = re.compile(f"'++(?:{_RISKY})").match
_is_plain_number = re.compile(
    r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
).fullmatch

_SKIPPED = rf'{INNER_MARK}*+(?:"|[^\S\t\r\n])*+'
# Lines often start with a bullet or a phone number. Such a line stays as it is if it calls no
# function, program or other file, and cannot be continued by the next cell.
_HARMLESS_LINE = rf"(?:[{_SIGNS}](?:[^(|\['\t\r\n]|'(?!!))*+|=[0-9]++)(?:[\r\n]|(?<=[\w.!?)])\Z)"
_INNER_START = rf"[;\t\r\n](?={_SKIPPED}[{_SIGNS}=＝])(?:(?<=;)|(?!{_SKIPPED}{_HARMLESS_LINE}))"
_UNMARKED, _MARKED = re.compile(_INNER_START), re.compile(f"({_INNER_START}){INNER_MARK}")


def is_formula(cell: str) -> bool:
    return bool(_is_risky(cell)) and not _is_plain_number(cell)


def guard(cell: str) -> str:
    if not cell[:1].isalnum() and (is_formula(cell) or _looks_guarded(cell)):
        cell = f"'{cell}"
    return _UNMARKED.sub(lambda start: start[0] + INNER_MARK, cell)


def unguard(cell: str) -> str:
    if INNER_MARK in cell:
        cell = _MARKED.sub(r"\1", cell)
    return cell[1:] if _looks_guarded(cell) else cell
