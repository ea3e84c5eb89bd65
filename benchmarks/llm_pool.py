"""How busy a run keeps its Ollama servers, and what four give over one.

    python -m benchmarks.llm_pool

The servers are stand-ins of fixed latency, with one slot each. All else is a real `shortlist up`.
"""

import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.stand_in import STAND_IN_LLM, StandIn
from tests.system.stack import Up, sample, until

LATENCY_SECONDS = 0.25
ROWS_A_SERVER = 150


def calls_a_second(server_count: int) -> float:
    with ExitStack() as running:
        servers = [
            running.enter_context(StandIn(latency=LATENCY_SECONDS)) for _ in range(server_count)
        ]
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        hosts = ",".join(server.url for server in servers)
        api = running.enter_context(Up(folder, OLLAMA_HOST=hosts, SHORTLIST_LEASE_SECONDS="")).api()
        project = api.project("Pool")
        train = api.finish(api.upload(project, sample("test.csv", 240)))
        rows = api.finish(api.upload(project, sample("train.csv", ROWS_A_SERVER * server_count)))
        model = api.finish(api.train(project, train, preset="meta-sel", llm=STAND_IN_LLM))
        run = api.run(project, model, rows)
        until(lambda: any(server.calls for server in servers), "the first call")
        started, busy_before = time.monotonic(), [server.busy_seconds for server in servers]
        total = ROWS_A_SERVER * server_count
        until(lambda: sum(len(server.answered) for server in servers) == total, "the last call")
        seconds = time.monotonic() - started
        api.finish(run)
    busy = [
        (s.busy_seconds - before) / seconds for s, before in zip(servers, busy_before, strict=True)
    ]
    print(
        f"{server_count} server(s): {total / seconds:.1f} calls/s, "
        f"busy {', '.join(f'{share:.0%}' for share in busy)}, "
        f"at most {max(server.peak_in_flight for server in servers)} in flight each"
    )
    return total / seconds


if __name__ == "__main__":
    one = calls_a_second(1)
    print(f"Four servers give {calls_a_second(4) / one:.2f} times the rate of one.")
