"""A program that sends live rows, and the passing of time."""

from datetime import timedelta

from django.db.models import F

from shortlist.jobs.sweep import sweep
from shortlist.platform.models import LiveRow, Watch
from tests.fixtures import sample, work_off
from tests.platform.fields.tickets import Rest

TICKETS = list({row["text"]: row for row in sample("test")}.values())
TRUTH = {row["id"]: row["label"] for row in TICKETS}


def items(rows):
    return [{"id": row["id"], "text": row["text"]} for row in rows]


class Caller(Rest):
    def send(self, rows, **options):
        options.setdefault("store", True)
        return self.post(f"{self.project}classify/", items=items(rows), **options)["predictions"]

    def feedback(self, *said, **options):
        return self.post(f"{self.project}feedback/", items=said, **options)

    def choose(self, **choices):
        return self.call("patch", f"{self.project}live/", **choices)

    def live(self):
        return self.get(f"{self.project}live/")

    def total(self, name):
        return sum(day[name] for day in self.live()["days"])

    def next(self, **options):
        return self.post(f"runs/{self.live()['queues'][0]['run']}/next/", **options)

    def review(self, prediction, label):
        return self.post(f"predictions/{prediction['id']}/reviews/", label=label)


def age(days):
    LiveRow.objects.update(created_at=F("created_at") - timedelta(days=days))


def let_it_watch(times=1):
    for _ in range(times):
        Watch.objects.update(finished_at=None)
        sweep()
        work_off()
