"""What keeping live rows costs, through `shortlist up`, with a model of BANKING77.

    python -m benchmarks.live DATA

It times `classify` with and without `store`, runs 16 callers, kills every process under them, and
times the pages on a million rows.
"""

import csv
import random
import re
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count, cycle
from pathlib import Path

import httpx
import numpy as np
import psutil
import psycopg

from benchmarks import corpus
from benchmarks.corpus import header, read, row
from benchmarks.served import upload, wait
from shortlist.home import private_database_url
from tests.system.stack import Api, Up, is_alive, until

CALLERS = 16
WARM_UP = 20
# Four weeks of copies of the stored answers. Every other row has feedback from the user who then
# reviews, and each week has the checks of the default share.
FILL = """
    CREATE TEMP TABLE sample AS
    SELECT row_number() OVER () - 1 AS place, p.*, r.text, r.dataset_id, l.project_id,
        a.field_id, a.label_id
    FROM platform_prediction p JOIN platform_row r ON r.id = p.row_id
    JOIN platform_liverow l ON l.row_id = r.id JOIN platform_alias a ON a.name = p.predicted_label;
    CREATE TEMP TABLE filled AS
    SELECT nextval(pg_get_serial_sequence('platform_row', 'id')) AS new_row,
        nextval(pg_get_serial_sequence('platform_prediction', 'id')) AS new_prediction,
        CASE WHEN n % 2 = 0 THEN nextval(pg_get_serial_sequence('platform_annotation', 'id')) END
            AS decision,
        now() - interval '27 days' * (1 - n::float / {rows}) AS at,
        n % (SELECT count(*) FROM sample) AS place
    FROM generate_series(1, {rows}) n;
    ANALYZE filled, sample;
    CREATE TEMP VIEW rows AS SELECT * FROM filled JOIN sample USING (place) ORDER BY new_row;
    INSERT INTO platform_row (id, dataset_id, position, text, text_key, item_id, cells)
    SELECT new_row, dataset_id, -1 - new_row, text || new_row, hashint8extended(new_row, 0),
        'filled-' || new_row, '[]' FROM rows;
    INSERT INTO platform_liverow (row_id, project_id, key, created_at)
    SELECT new_row, project_id, gen_random_uuid(), at FROM rows;
    INSERT INTO platform_annotation (id, project_id, field_id, text_key, row_id, label_id, source,
        created_at, user_id)
    SELECT decision, project_id, field_id, hashint8extended(new_row, 0), new_row, label_id,
        'feedback', at, (SELECT min(id) FROM platform_user) FROM rows WHERE decision IS NOT NULL;
    INSERT INTO platform_prediction (id, row_id, annotation_id, {columns})
    SELECT new_prediction, new_row, decision, {columns} FROM rows;
    INSERT INTO platform_tally (field_id, day, label, rows, accepted, labelled)
    SELECT field_id, at::date, coalesce(label_id, 0), count(*),
        count(*) FILTER (WHERE model_reason = ''), count(decision)
    FROM rows GROUP BY field_id, at::date, ROLLUP (label_id);
    INSERT INTO platform_week (field_id, run_id, model_number, start, target, attempt, risk, share,
        is_broken)
    SELECT DISTINCT field_id, run_id, 1, date_trunc('week', at)::date, 0.95, 0, 0.09, 0.05, false
    FROM rows ON CONFLICT DO NOTHING;
    INSERT INTO platform_check (field_id, week_id, prediction_id, day, was_accepted)
    SELECT w.field_id, w.id, new_prediction, at::date, model_reason = ''
    FROM rows JOIN platform_week w ON w.start = date_trunc('week', at)::date
    WHERE random() < 0.05;
    DROP TABLE filled, sample CASCADE;
"""
COLUMNS = """
    run_id, confidence, priority, novelty, in_training, model_reason, decided_by,
    predicted_label, base_label, true_label, shortlist, top_labels, top_probabilities
"""


class Caller:
    """Sends items that no call has sent before, over one connection."""

    numbers = count()

    def __init__(self, api: Api, project: str, texts: list[str]) -> None:
        self.http = httpx.Client(
            base_url=api.http.base_url.join(project),
            headers={"Authorization": f"Bearer {api.token}"},
            timeout=120,
            trust_env=False,
        )
        self.texts: Iterator[str] = cycle(random.sample(texts, len(texts)))

    def items(self, size: int) -> list[dict[str, str]]:
        return [{"id": str(next(self.numbers)), "text": next(self.texts)} for _ in range(size)]

    def send(self, items: list[dict[str, str]], *, store: bool) -> dict[str, int]:
        """The ids of their predictions."""
        answer = self.http.post("classify/", json={"items": items, "store": store})
        return {x["item_id"]: x["id"] for x in answer.raise_for_status().json()["predictions"]}


def connect(up: Up) -> psycopg.Connection:
    return psycopg.connect(private_database_url(up.home), autocommit=True)


def added_time(caller: Caller, calls: int) -> None:
    """Each text goes both ways, in a random order."""
    waits: dict[bool, list[float]] = {False: [], True: []}
    for _ in range(WARM_UP + calls):
        items = caller.items(1)
        for store in random.sample([False, True], 2):
            started = time.perf_counter()
            caller.send(items, store=store)
            waits[store].append(1000 * (time.perf_counter() - started))
    plain, kept = (np.quantile(each[WARM_UP:], [0.5, 0.95]) for each in waits.values())
    header(f"One text a call, {calls:,} calls each way", "", "Median, ms", "95th percentile, ms")
    for name, figures in (("Not stored", plain), ("Stored", kept), ("Added", kept - plain)):
        row(name, *(f"{each:.1f}" for each in figures))


def texts_a_second(callers: list[Caller], size: int, seconds: float, *, store: bool) -> float:
    def call(caller: Caller) -> int:
        answered = 0
        while time.perf_counter() < started + seconds:
            answered += len(caller.send(caller.items(size), store=store))
        return answered

    started = time.perf_counter()
    with ThreadPoolExecutor(len(callers)) as pool:
        return sum(pool.map(call, callers)) / (time.perf_counter() - started)


def across_a_kill(up: Up, callers: list[Caller], texts: list[str]) -> None:
    """Pairs of callers send the same items, and each sends a call again until it is answered."""
    answered: list[tuple[str, int]] = []
    retries, over = count(), threading.Event()

    def call(place: int) -> None:
        for turn in count():
            name = f"kill-{place // 2}-{turn}"
            chosen = random.Random(name).sample(texts, 5)
            items = [{"id": f"{name}-{n}", "text": text} for n, text in enumerate(chosen)]
            while True:
                try:
                    answered.extend(callers[place].send(items, store=True).items())
                    break
                except httpx.HTTPError:
                    next(retries)
                    time.sleep(0.5)
            if over.is_set():
                return

    with ThreadPoolExecutor(len(callers)) as pool:
        calling = pool.map(call, range(len(callers)))
        until(lambda: len(answered) > 500, "the callers to begin")
        everything = up.processes()
        for process in everything:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        until(lambda: not any(map(is_alive, everything)), "the processes to die")
        before = len(answered)
        up.service.start()
        up.service.wait_until_ready()
        until(lambda: len(answered) > before + 500, "the callers to go on")
        over.set()
        list(calling)
    with connect(up) as database:
        stored = database.execute(
            "SELECT item_id, p.id FROM platform_row r LEFT JOIN platform_prediction p "
            "ON p.row_id = r.id WHERE item_id LIKE 'kill-%'"
        ).fetchall()
        [[miscounted]] = database.execute(
            "SELECT sum(rows) - (SELECT count(*) FROM platform_liverow) FROM platform_tally "
            "WHERE label = 0"
        ).fetchall()
    lost, doubled = len(set(answered) - set(stored)), len(stored) - len(dict(stored))
    columns = ("Items answered", "Calls sent again", "Lost", "Doubled", "Miscounted")
    header("kill -9 of every process, PostgreSQL too", *columns)
    row(f"{len(dict(answered)):,}", next(retries), lost, doubled, miscounted)


def fill(up: Up, rows: int) -> None:
    with connect(up) as database:
        database.execute(FILL.format(rows=rows, columns=COLUMNS).encode())
        database.execute("VACUUM ANALYZE")


def signed_in(up: Up, password: str) -> httpx.Client:
    browser = httpx.Client(base_url=up.url, timeout=120, trust_env=False)
    token = browser.get("/sign-in/").cookies["csrftoken"]
    form = {"username": "admin", "password": password, "csrfmiddlewaretoken": token}
    browser.post("/sign-in/", data=form)
    return browser


def pages(browser: httpx.Client, api: Api, project: str) -> None:
    live = api.get(f"{project}live/")
    run, model = live["queues"][0]["run"], live["queues"][0]["model"]
    total = sum(day["rows"] for day in live["days"])
    header(f"On {total:,} live rows", "Page", "Median of 9, ms", "Slowest, ms")
    for http, path in (
        (browser, f"/{project}live/"),
        (api.http, f"{project}live/"),
        (browser, f"/{project}"),
        (browser, f"/models/{model}/"),
        (browser, f"/{project}review/"),
        (browser, f"/runs/{run}/review/"),
        (browser, f"/runs/{run}/audit/"),
        (browser, f"/runs/{run}/predictions/"),
    ):
        waits = [1000 * http.get(path).raise_for_status().elapsed.total_seconds() for _ in range(9)]
        name = path if http is browser else f"/api/v1/{path}"
        row(name, f"{statistics.median(waits):.0f}", f"{max(waits):.0f}")


def serve_model(api: Api, folder: Path, data: Path, train_rows: int) -> str:
    rows = read(data / "banking77" / "train.csv")
    pairs = list(zip(rows.texts, rows.labels, strict=True))
    with (folder / "train.csv").open("w", newline="", encoding="utf-8") as file:
        chosen = random.Random(0).sample(pairs, min(train_rows, len(pairs)))
        csv.writer(file).writerows([("text", "label"), *chosen])
    project = api.project("Live")
    model = wait(api, api.train(project, upload(api, project, folder / "train.csv")))
    api.post(f"{model}promote/")
    api.http.patch(f"{project}live/", json={"keeps_live": True}).raise_for_status()
    return project


def main() -> None:
    parser = corpus.parser(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="behind the pages")
    parser.add_argument("--calls", type=int, default=1000, help="for the added time")
    parser.add_argument("--seconds", type=float, default=10, help="for each rate")
    parser.add_argument("--train-rows", type=int, default=20_000)
    parser.add_argument("--encoder", default="", help="as SHORTLIST_ENCODER")
    arguments = parser.parse_args()
    texts = list(read(arguments.data / "banking77" / "test.csv").texts)
    settings = {"SHORTLIST_ENCODER": arguments.encoder, "SHORTLIST_LEASE_SECONDS": ""}
    settings["SHORTLIST_REQUESTS_PER_MINUTE"] = "1000000"
    with tempfile.TemporaryDirectory() as name, Up(Path(name), **settings) as up:
        api, password = up.api(), re.findall(r"Password: +(\S+)", up.output())[0]
        project = serve_model(api, Path(name), arguments.data, arguments.train_rows)
        callers = [Caller(api, project, texts) for _ in range(CALLERS)]
        added_time(callers[0], arguments.calls)
        header(f"Texts a second with {CALLERS} callers", "Texts a call", "Not stored", "Stored")
        for size in (1, 100):
            rates = [
                texts_a_second(callers, size, arguments.seconds, store=x) for x in (False, True)
            ]
            row(size, *(f"{rate:,.0f}" for rate in rates))
        across_a_kill(up, callers, texts)
        fill(up, arguments.rows)
        pages(signed_in(up, password), api, project)


if __name__ == "__main__":
    main()
