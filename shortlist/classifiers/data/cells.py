"""A cell keeps what was typed into it, as far as a database can hold that."""

import json
import re

HALF_CHARACTER = re.compile("[\ud800-\udfff]")


class Number(str):
    """A JSON number as it was typed: `1.10` and `1.1` are different labels."""


decoder = json.JSONDecoder(
    parse_int=Number, parse_float=Number, parse_constant=Number, strict=False
)


def storable(cell: str) -> str:
    return HALF_CHARACTER.sub("\ufffd", cell.replace("\0", ""))
