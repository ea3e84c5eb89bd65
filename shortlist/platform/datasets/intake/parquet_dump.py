"""Writes a Parquet file's rows beside it as JSON Lines. Runs as a process of its own; see apart.py.

It prints the description of the columns that Hugging Face keeps in the file, if there is one.
"""

import json
import resource
import sys
from pathlib import Path

import duckdb


def dump(path: Path) -> str:
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as database:
        database.execute("SET enable_progress_bar = false")
        source = "FROM read_parquet($1, hive_partitioning = false)"
        columns = database.execute(f"DESCRIBE {source}", [str(path)]).fetchall()
        selected = ", ".join(_selected(name, kind) for name, kind, *_ in columns)
        database.execute(
            f"COPY (SELECT {selected} {source}) TO $2 (FORMAT json)",
            [str(path), str(path.with_name("rows.jsonl"))],
        )
        described = database.execute(
            "SELECT value FROM parquet_kv_metadata(?) WHERE key = 'huggingface'", [str(path)]
        ).fetchone()
    return str(described[0].decode(errors="replace")) if described else "{}"


def _selected(name: str, kind: str) -> str:
    """Older writers, such as Impala, store text as bytes."""
    column = '"{}"'.format(name.replace('"', '""'))
    if kind == "BLOB":
        return f"coalesce(try(decode({column})), {column}::VARCHAR) AS {column}"
    return column


if __name__ == "__main__":
    for limit, size in zip(
        (resource.RLIMIT_CORE, resource.RLIMIT_DATA, resource.RLIMIT_FSIZE),
        (0, int(sys.argv[2]), int(sys.argv[3])),
        strict=True,
    ):
        resource.setrlimit(limit, (size, size))
    print(json.dumps({"description": dump(Path(sys.argv[1]))}))
