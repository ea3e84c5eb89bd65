"""Run a paper's grid on one dataset through a running Shortlist, and print the results table.

SHORTLIST_TOKEN=... python -m benchmarks.paper_grid DATA_FOLDER/banking77 meta-sel-paper qwen3:8b
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import httpx


def call(api: httpx.Client, path: str, **request: Any) -> Any:
    response = api.request("POST" if request else "GET", path, **request)
    if response.is_error:
        sys.exit(response.text)
    return response.json()


def finished(api: httpx.Client, path: str) -> int:
    while (work := call(api, path))["status"] in ("queued", "running", "waiting"):
        print(f"\r{work['stage']}: {work['done']:,} of {work['total']:,}", end="", file=sys.stderr)
        time.sleep(2)
    print(file=sys.stderr)
    if work["status"] != "succeeded":
        sys.exit(f"{path} is {work['status']}: {work['error']}")
    return work["id"]


def upload(api: httpx.Client, project: str, path: Path) -> int:
    with path.open("rb") as file:
        dataset = call(api, f"{project}/datasets/", files={"file": file})
    return finished(api, f"datasets/{dataset['id']}/")


def main(api: httpx.Client, folder: Path, grid: dict[str, Any]) -> None:
    project = f"projects/{call(api, 'projects/', json={'name': folder.name})['id']}"
    grid |= {part: upload(api, project, folder / f"{part}.csv") for part in ("train", "test")}
    print("Estimate:", call(api, f"{project}/experiments/estimate/", json=grid))
    path = f"experiments/{call(api, f'{project}/experiments/', json=grid)['id']}/"
    started = time.monotonic()
    finished(api, path)
    print(f"Made {call(api, path)['llm_calls']:,} LLM calls in {time.monotonic() - started:.0f} s")
    print(api.get(f"{path}results.md").text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds train.csv and test.csv")
    parser.add_argument("grid", choices=["meta-sel-paper", "cicle-paper", "selection"])
    parser.add_argument("llms", nargs="*")
    parser.add_argument("--server", default="http://127.0.0.1:8000")
    parser.add_argument("--set", type=json.loads, default={}, help="JSON laid over the grid")
    given = parser.parse_args()
    headers = {"Authorization": f"Bearer {os.environ['SHORTLIST_TOKEN']}"}
    headers["Connection"] = "close"  # the server drops idle connections between polls
    with httpx.Client(base_url=f"{given.server}/api/v1/", headers=headers, timeout=60) as client:
        main(client, given.folder, {"grid": given.grid, "llms": given.llms} | given.set)
