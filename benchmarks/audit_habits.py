"""How often a certificate is false under habits that could flatter it. It may be one time in ten.

    python -m benchmarks.audit_habits

Everything goes through REST and `shortlist up`. People agree with the model on a random share of
the rows, which lies a little under the target. So nearly every certificate is a false one.
"""

import argparse
import random
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.corpus import header, row
from benchmarks.served import wait
from tests.system.stack import Api, Up, id_of

TARGET, RIGHT = 0.8, 0.77
ROWS, RUNS_TRIED, MOST_MERGES = 1500, 6, 12
LABELS = [f"label{number}" for number in range(60)]
Json = dict[str, Any]


class Team:
    """A new project with a model, and people who know the true label of each of its texts."""

    def __init__(self, api: Api, seed: int) -> None:
        self.api, self.chance, self.project = api, random.Random(seed), api.project(f"Team {seed}")
        taught = [{"text": self._text(label), "label": label} for label in LABELS * 5]
        dataset = wait(api, api.upload(self.project, taught))
        options = {"preset": "cicle", "llm": "", "target_accuracy": TARGET}
        self.model = wait(api, api.train(self.project, dataset, **options))
        self.items = [
            {"id": str(at), "text": self._text(self.chance.choice(LABELS))} for at in range(ROWS)
        ]
        self.dataset = wait(api, api.upload(self.project, self.items))
        self.run = self.new_run()
        self.predicted = {x["text"]: x["predicted_label"] for x in api.export(self.run)}
        wrong = set(self.chance.sample(sorted(self.predicted), round((1 - RIGHT) * ROWS)))
        self.truth = {
            text: self.chance.choice([x for x in LABELS if x != label]) if text in wrong else label
            for text, label in self.predicted.items()
        }
        self.today = {label: label for label in LABELS}

    def _text(self, label: str) -> str:
        return " ".join([label, label, *(f"w{self.chance.randrange(300)}" for _ in range(5))])

    def new_run(self) -> str:
        return wait(self.api, self.api.run(self.project, self.model, self.dataset))

    def answer(self, check: Json, label: str) -> Json:
        return self.api.post(f"predictions/{check['id']}/reviews/", label=self.today[label])

    def is_right(self, text: str) -> bool:
        return self.today[self.truth[text]] == self.today[self.predicted[text]]

    def check(self, run: str, after: Callable[[Json, Json], None] | None = None) -> list[str]:
        """Answer every check that the run hands out, and give the texts of the failed ones."""
        failed = []
        while check := self.api.post(f"{run}next/", audit=True)["prediction"]:
            review = self.answer(check, self.truth[check["text"]])
            if not self.is_right(check["text"]):
                failed.append(check["text"])
                if after:
                    after(check, review)
        return failed

    def audit(self, after: Callable[[Json, Json], None] | None = None) -> list[str]:
        self.api.post(f"{self.run}audit/")
        return self.check(self.run, after)

    def merge(self, text: str) -> None:
        """Merge the two labels that the model confused on this text."""
        name, into = self.today[self.truth[text]], self.today[self.predicted[text]]
        listed = self.api.get(f"{self.project}labels/?page_size=100")["results"]
        ids = {label["name"]: label["id"] for label in listed}
        self.api.post(f"labels/{ids[name]}/merge/", into=ids[into])
        self.today = {old: into if now == name else now for old, now in self.today.items()}

    def is_falsely_certified(self) -> bool:
        exported = self.api.export(self.run)
        certified = [x["text"] for x in exported if "certified" in str(x["promise"])]
        return sum(map(self.is_right, certified)) < TARGET * len(certified)


def audit_once(team: Team) -> bool:
    team.audit()
    return team.is_falsely_certified()


def merge_what_was_confused(team: Team) -> bool:
    def merge(check: Json, _: Json) -> None:
        if len(set(team.today.values())) > len(LABELS) - MOST_MERGES:
            team.merge(check["text"])

    team.audit(merge)
    return team.is_falsely_certified()


def undo_and_look(team: Team) -> bool:
    """For every other failed check, its author reads the row, and then agrees with the model."""

    def second_try(check: Json, review: Json) -> None:
        if team.chance.random() < 0.5:
            seen = team.api.get(f"predictions/{check['id']}/")["predicted_label"]
            team.api.post(f"reviews/{review['id']}/undo/")
            team.answer(check, seen)

    team.audit(second_try)
    return team.is_falsely_certified()


def run_again_until_certified(team: Team) -> bool:
    for _ in range(RUNS_TRIED):
        team.audit()
        if team.api.get(team.run)["promise"] == "certified":
            break
        team.run = team.new_run()
    return team.is_falsely_certified()


def erase_failed_checks(team: Team) -> bool:
    for _ in range(2):
        if failed := team.audit():
            erasure = team.api.post(f"{team.project}erasures/", column="text", values=failed)
            wait(team.api, f"erasures/{erasure['id']}/")
    return team.is_falsely_certified()


def change_the_live_share(team: Team) -> bool:
    """An owner sets another share each time that the week is not certified."""
    api, live = team.api, f"{team.project}live/"
    for attempt in range(RUNS_TRIED):
        api.http.patch(live, json={"audit_share": 0.1 + attempt / 1000}).raise_for_status()
        items = team.items[attempt::RUNS_TRIED]
        api.post(f"models/{id_of(team.model)}/classify/", items=items, store=True)
        team.check(f"runs/{api.get(live)['queues'][0]['run']}/")
        if any(week["verdict"] == "kept" for week in api.get(live)["weeks"]):
            return True
    return False


HABITS: dict[str, Callable[[Team], bool]] = {
    "Audit once": audit_once,
    "Merge the labels that failed checks confused": merge_what_was_confused,
    "Read a failed check's row, undo it and agree": undo_and_look,
    f"Run the file again until certified, up to {RUNS_TRIED} times": run_again_until_certified,
    "Erase the rows of failed checks, and go on": erase_failed_checks,
    "Change the live share until the week is certified": change_the_live_share,
}


def run(trials: int, only: str) -> None:
    header(
        f"{RIGHT:.0%} right, at a target of {TARGET:.0%}", "Habit", "Trials", "Certificate false"
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        Up(Path(folder), SHORTLIST_ENCODER="none") as up,
        ThreadPoolExecutor(3) as pool,
    ):
        api = up.api()
        for name, habit in HABITS.items():
            if only in name:
                found = pool.map(lambda seed, habit=habit: habit(Team(api, seed)), range(trials))
                row(name, trials, sum(found))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--only", default="", help="the habits whose name holds this")
    run(**vars(parser.parse_args()))
