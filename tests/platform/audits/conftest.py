import pytest

from shortlist.platform.audits import verdicts
from shortlist.platform.runs import runs
from shortlist.platform.training import training
from tests.fixtures import finish, import_rows, trained
from tests.platform.audits.checking import FEW, ROWS


@pytest.fixture
def unpromised(owner, project):
    """A run of a model that is too small to expect anything, and so accepts no row."""
    few = import_rows(owner, project, FEW)
    model = trained(training.create_model(owner, project, [few], target_accuracy=0.8))
    texts = import_rows(owner, project, [{"text": row["text"]} for row in ROWS])
    run = finish(runs.create_run(owner, project, model, texts))
    assert (run.metrics["accepted"], verdicts.promise_of(run)) == (0, "none")
    return run


@pytest.fixture
def bold(unpromised):
    """The same run, as if its model had accepted every row."""
    unpromised.predictions.update(model_reason="")
    claims = {"accepted": len(ROWS), "needs_review": 0, "promised_accuracy": 0.8}
    calm = {"review_reasons": {}, "drift": {"drifted": False}}
    unpromised.store(metrics=unpromised.metrics | claims | calm)
    return unpromised
