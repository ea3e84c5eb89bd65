"""What each release stored opens whole in this one. Never change a release's folder."""

import json

import pytest

from tests.releases.make import RELEASES
from tests.stand_in import StandIn
from tests.system.stack import Up


def cut_to(now, then):
    """`now` without the fields that were added since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: cut_to(now[name], then[name]) for name in then}
    if isinstance(now, list) and isinstance(then, list):
        return [cut_to(*pair) for pair in zip(now, then, strict=True)]
    return now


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
                assert cut_to(api.get(path), then) == then
            for run, records in stored["exports"].items():
                assert cut_to(api.export(run), records) == records
                texts = [record["text"] for record in records]
                again = api.post(f"models/{api.get(run)['model']}/classify/", texts=texts)
                for now, then in zip(again["predictions"], records, strict=True):
                    assert now["predicted_label"] == then["predicted_label"]
                    # Processors round the encoder's sums differently.
                    assert now["confidence"] == pytest.approx(then["confidence"], abs=0.05)
