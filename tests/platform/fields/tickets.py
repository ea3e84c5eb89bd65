"""The sample tickets with more fields, and REST calls that finish their work."""

import json

from tests.fixtures import csv_file, sample, shared_fits, work_off

AREAS = {
    "Late delivery": "Parcel",
    "Damaged item": "Parcel",
    "Wrong item": "Parcel",
    "Refund status": "Money",
    "Payment failed": "Money",
    "Invoice": "Money",
}
TAGS = ("the", "my", "and")


def tickets(name, count):
    """Each has a `topic` that lies under its `area`, and those of three words that it holds."""
    rows = [row for row in sample(name) if row["label"] in AREAS][:count]
    return [
        {
            "text": row["text"],
            "topic": row["label"],
            "area": AREAS[row["label"]],
            "tags": "|".join(tags_of(row["text"])),
        }
        for row in rows
    ]


def tags_of(text):
    return sorted(set(TAGS) & set(text.lower().split()))


def only(rows, *columns):
    return [{name: row[name] for name in ("text", *columns)} for row in rows]


class Rest:
    def __init__(self, client, project):
        self.client, self.project = client, f"projects/{project.pk}/"

    def call(self, method, path, status=None, **given):
        form = "multipart" if "file" in given else "json"
        options = {} if method == "get" else {"format": form}
        response = getattr(self.client, method)(f"/api/v1/{path}", given, **options)
        assert response.status_code in ([status] if status else range(200, 300)), response.content
        return response.json() if response.content else None

    def get(self, path, **given):
        return self.call("get", path, **given)

    def post(self, path, **given):
        return self.call("post", path, **given)

    def done(self, path, kind, ends="succeeded", **given):
        made = self.post(path, **given)
        work_off()
        work = self.get(f"{kind}/{made['id']}/")
        assert work["status"] == ends, work["error"]
        return work

    def upload(self, rows, **options):
        options.setdefault("file", csv_file(rows) if rows else None)
        return self.done(f"{self.project}datasets/", "datasets", **options)

    def train(self, dataset, **options):
        with shared_fits():
            return self.done(f"{self.project}models/", "models", dataset=dataset["id"], **options)

    def run(self, model, dataset, **options):
        given = {"model": model["id"], "dataset": dataset["id"]} | options
        return self.done(f"{self.project}runs/", "runs", **given)

    def listed(self, path, **query):
        return self.get(path, page_size=1000, **query)["results"]

    def fields(self):
        return {x["name"]: x["takes_several"] for x in self.listed(f"{self.project}fields/")}

    def label(self, name):
        [found] = [x for x in self.listed(f"{self.project}labels/") if x["name"] == name]
        return found["id"]

    def download(self, run, extension):
        return self.client.get(f"/api/v1/runs/{run['id']}/export.{extension}").getvalue()

    def export(self, run):
        return [json.loads(line) for line in self.download(run, "jsonl").splitlines()]
