"""Runs a parser in a process of its own, where a small file that expands hugely harms nothing."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from shortlist.platform.datasets.intake.options import Limits, in_units

TIMEOUT_SECONDS = 600


def parse_apart(script: str, path: Path, limits: Limits) -> dict[str, Any]:
    """What the script printed, which is a `problem` if it could not read the file.

    A script takes the file, its limit on memory and its limit on output, both in bytes.
    """
    arguments = [path, limits.parser_memory_bytes, limits.file_bytes]
    try:
        # -P keeps this folder's modules from shadowing the standard library's.
        child = subprocess.run(
            [sys.executable, "-P", Path(__file__).with_name(script), *map(str, arguments)],
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return {"problem": f"it takes more than {TIMEOUT_SECONDS} seconds"}
    if child.returncode != 0:
        return {
            "problem": f"it expands past the limit of {in_units(limits.file_bytes)} a file or "
            f"{in_units(limits.parser_memory_bytes)} of memory, or is damaged"
        }
    return dict(json.loads(child.stdout))
