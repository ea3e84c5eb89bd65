"""What each release stored opens whole in this one. Never change a release's folder."""

import json
from collections import Counter

import pytest

import shortlist
from tests.releases.make import RELEASES, answer_five
from tests.stand_in import StandIn
from tests.system.stack import Up, sample


def as_changed(then, release):
    """What a release answered, with the changes that the changelog has listed since."""
    if isinstance(then, list):
        return [as_changed(part, release) for part in then]
    if not isinstance(then, dict):
        return then
    now = {name: as_changed(value, release) for name, value in then.items()}
    gone = {"more_rows", "student", "student_state", "student_note"}
    gone |= {"next"} if then.get("next") else set()  # It holds the port of that server.
    if release.startswith("0.1.0"):
        gone |= {"advice"} if then.get("more_rows") else set()
        gone |= {"message"} if "drifted" in then else set()
        if "predicted_label" in then and then["reviewed_label"] == then["predicted_label"]:
            gone.add("review")  # A bulk accept is no longer a review.
    if "needs_review" in then and (then.get("reviewed_label") is not None or then.get("review")):
        now["needs_review"] = False
    if then.get("phase") == "learning":
        now["model"] = None
    return {name: value for name, value in now.items() if name not in gone}


def read(api, path):
    """A run's metrics count its answered rows here too, as those of the releases did."""
    found = api.get(path)
    if not found.get("metrics"):
        return found
    for name, part in [("", found), *found.get("fields", {}).items()]:
        listed = api.get(f"{path}predictions/?review_state=reviewed&page_size=1000&field={name}")
        answered = Counter(x["review_reason"] for x in listed["results"] if x["review_reason"])
        part["metrics"]["needs_review"] += answered.total()
        part["metrics"]["review_reasons"] = answered + Counter(part["metrics"]["review_reasons"])
    return found


def cut_to(now, then):
    """`now` without the fields that were added since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: cut_to(now[name], then[name]) for name in then}
    if isinstance(now, list) and isinstance(then, list):
        return [cut_to(*pair) for pair in zip(now, then, strict=True)]
    return now


@pytest.mark.filterwarnings("ignore:The LLM is not asked")
@pytest.mark.parametrize("release", sorted(path.parent.name for path in RELEASES.glob("*/*.zip")))
def test_its_database_opens_and_its_models_give_the_same_answers(release, tmp_path):
    stored = json.loads((RELEASES / release / "answers.json").read_text())
    with StandIn() as llm:
        up = Up(tmp_path, "--cpu-workers=1", OLLAMA_HOST=llm.url)
        restored = up.run("restore", RELEASES / release / "backup.zip")
        assert restored.returncode == 0, restored.stderr
        with up:
            api = up.api()
            for path, then in stored["objects"].items():
                kept = as_changed(then, release)
                if '"bulk"' not in json.dumps(then.get("results")):
                    assert cut_to(read(api, path), kept) == kept, path
            for run, records in stored["exports"].items():
                assert cut_to(api.export(run), records) == as_changed(records, release)
                model = api.get(f"models/{api.get(run)['model']}/")
                # Processors round an encoder's sums differently. Other models use none.
                leeway = 0.05 if model["report"].get("encoder") else 1e-4
                texts = [record["text"] for record in records]
                again = api.post(f"models/{model['id']}/classify/", texts=texts)
                for now, then in zip(again["predictions"], records, strict=True):
                    assert now["predicted_label"] == then["predicted_label"]
                    assert now["confidence"] == pytest.approx(then["confidence"], abs=leeway)
                downloads_whole(api, again, tmp_path / "model.shortlist")
            if "labelling" in stored:
                assert answer_five(api, stored["labelling"])["answered"] == 10
                api.post(f"{stored['labelling']}finish/")
                finished = api.wait(stored["labelling"])
                assert finished["finished"]
                assert all(row["final_label"] for row in api.export(f"runs/{finished['run']}/"))
            if "queued" in stored:
                goes_on_where_it_was(api, stored["queued"], stored["notes"])
            if "under_way" in stored:
                finishes_what_was_under_way(api, stored["under_way"])


def downloads_whole(api, served, path):
    path.write_bytes(api.http.get(f"models/{served['model']}/download/").content)
    loaded, predictions = shortlist.load(path), served["predictions"][:10]
    table = loaded.classify([each["text"] for each in predictions])
    for here, there in zip(table.itertuples(), predictions, strict=True):
        assert here.predicted_label == there["base_label"] or there["review_reason"] == "pair"
        assert here.needs_review or not there["needs_review"]
    assert loaded.promise_


def goes_on_where_it_was(api, queued, notes):
    for work in queued.values():
        api.finish(work["path"])
        if "export" in work:
            kept = as_changed(work["export"], "0.1.0")
            assert cut_to(api.export(work["path"]), kept) == kept
    for path in notes["bulk_accept"]["still_standing"]:
        assert api.get(path)["bulk_accept"]

    decided = notes["bulk_accept_of_a_reviewed_text"]
    run = api.get(decided["run"])
    again = api.run(
        f"projects/{run['project']}/", f"models/{run['model']}/", f"datasets/{run['dataset']}/"
    )
    shown = {record["text"]: record["reviewed_label"] for record in api.export(again)}
    assert shown[decided["text"]] == decided["label"]
    assert {shown[text] for text in notes["copies"]["copy_texts"]} == {notes["copies"]["label"]}
    assert shown[notes["undone"]["text"]] is None
    assert {shown[text] for text in notes["bulk_accept"]["texts"]} == {None}

    newest = api.post(f"models/{run['model']}/derive/", target_accuracy=0.7)
    assert api.wait(f"models/{newest['id']}/")["number"] == 9  # Model 8 was deleted.


def finishes_what_was_under_way(api, notes):
    """So that a small run would have a student, the release was set to train one after 80 calls."""
    truth = {
        row["text"]: row["label"] for x in ("train", "test") for row in sample(f"{x}.csv", None)
    }

    def check(run):
        row = api.post(f"{run}next/", audit=True)["prediction"]
        return row and api.post(f"predictions/{row['id']}/reviews/", label=truth[row["text"]])

    while check(notes["open_audit"]):
        pass
    assert api.get(notes["open_audit"])["promise"] == "certified"

    week = notes["week"]
    assert api.get(week["path"])["weeks"][0].items() >= week["was"].items()
    check(week["run"])
    assert api.get(week["path"])["weeks"][0]["checked"] == week["was"]["checked"] + 1

    assert api.get(notes["clash"]["prediction"])["review_reason"] == "pair"
    api.post(f"{notes['clash']['review']}undo/")
    assert api.get(notes["clash"]["prediction"])["review_state"] == "accepted"

    labelled = api.get(notes["measured_labelling"])
    assert (labelled["kind"], labelled["metrics"]["accuracy"]) == ("labelling", None)

    run = api.wait(notes["student"]["run"])
    assert (run["model"], run["done"]) == (notes["student"]["model"], run["total"])
    assert api.wait(notes["student"]["student"])["parent"] == run["model"]
