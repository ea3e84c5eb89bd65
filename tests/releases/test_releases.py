"""What each release stored opens whole in this one. Never change a release's folder."""

import json

import pytest

import shortlist
from tests.releases.make import RELEASES, answer_five
from tests.stand_in import StandIn
from tests.system.stack import Up


def without_changes(then):
    """What a release answered, less what the changelog says has changed since."""
    if isinstance(then, list):
        return [without_changes(part) for part in then]
    if not isinstance(then, dict):
        return then
    changed = {"more_rows", "advice"} if then.get("more_rows") else set()
    if "drifted" in then:
        changed.add("message")
    if "verdict" in then and "drawn" in then:
        changed.add("verdict")
    if "predicted_label" in then and then["reviewed_label"] == then["predicted_label"]:
        changed.add("review")  # A bulk accept is no longer a review.
    return {name: without_changes(then[name]) for name in then.keys() - changed}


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
                kept = without_changes(then)
                if '"bulk"' not in json.dumps(then.get("results")):
                    assert cut_to(api.get(path), kept) == kept, path
            for run, records in stored["exports"].items():
                assert cut_to(api.export(run), records) == records
                texts = [record["text"] for record in records]
                again = api.post(f"models/{api.get(run)['model']}/classify/", texts=texts)
                for now, then in zip(again["predictions"], records, strict=True):
                    assert now["predicted_label"] == then["predicted_label"]
                    # Processors round the encoder's sums differently.
                    assert now["confidence"] == pytest.approx(then["confidence"], abs=0.05)
                downloads_whole(api, again, tmp_path / "model.shortlist")
            if "labelling" in stored:
                assert answer_five(api, stored["labelling"])["answered"] == 10
            if "queued" in stored:
                goes_on_where_it_was(api, stored["queued"], stored["notes"])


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
            assert cut_to(api.export(work["path"]), work["export"]) == work["export"]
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
