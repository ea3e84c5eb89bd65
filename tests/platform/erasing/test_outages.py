"""A served model keeps its LLM, its encoder and its promotion through short troubles."""

from unittest.mock import Mock

import pytest

from shortlist.platform.erasing import refitting
from shortlist.platform.models import Erasure, Model
from shortlist.platform.training import fitting, model_files
from tests.fixtures import skip_waits, work_off
from tests.platform.erasing.searching import erase, places_with
from tests.platform.erasing.test_models import HER, SECRETS, labelled
from tests.stand_in import STAND_IN_EMBEDDER

ASKING = {"preset": "cicle", "llm_policy": "auto", "target_coverage": 0.999}


def served(rest, **options):
    rows = labelled()
    hers = [rows[0] | {"text": SECRETS[0], "who": "her"}, rows[1] | {"text": "A zanzibarq"}]
    model = rest.train(rest.upload([*rows, *hers]), **options)
    rest.post(f"models/{model['id']}/promote/")
    return Model.objects.get()


def start(rest, ends):
    return rest.done(f"{rest.project}erasures/", "erasures", ends, **HER)


def outcome():
    skip_waits()
    work_off()
    erasure = Erasure.objects.earliest("pk")
    assert erasure.is_ready, erasure.error
    assert places_with("wombatique") == set()
    return erasure.touched["models"][0]["outcome"]


@pytest.mark.parametrize("comes_back", [True, False])
def test_a_silent_llm_is_waited_for_without_fitting_again(rest, stand_in, monkeypatch, comes_back):
    as_it_was = served(rest, **ASKING)
    as_it_was.project.llm_calls.update(digest="no stored answer will do")
    monkeypatch.setattr(fitting, "fit", fit := Mock(wraps=fitting.fit))
    stand_in.fault = "503"

    assert "If that lasts for an hour" in start(rest, "waiting")["error"]
    assert rest.post(f"{rest.project}classify/", texts=["My blue one"])["predictions"]
    monkeypatch.setattr(refitting, "PATIENCE_SECONDS", 0)
    stand_in.fault = None if comes_back else "503"

    assert outcome() == ("refitted" if comes_back else "refitted_without_llm")
    assert (fit.call_count, bool(Model.objects.get().llm)) == (1, comes_back)
    # A request that read the model's row before the refit, in a process that has not loaded it.
    model_files._models._kept.clear()
    assert model_files.classifier_of(as_it_was).predict(["Where is my parcel?"])


def test_an_encoder_is_waited_for_and_costs_no_promotion(rest, stand_in, settings, monkeypatch):
    settings.ENCODER = f"ollama:{STAND_IN_EMBEDDER}"
    model = served(rest, llm_policy="never")
    assert model.report["encoder"]
    for loaded in (model_files._models, model_files._encoders):
        loaded._kept.clear()
    del stand_in.models[STAND_IN_EMBEDDER]

    assert "without its encoder" in start(rest, "waiting")["error"]
    monkeypatch.setattr(refitting, "PATIENCE_SECONDS", 0)

    assert outcome() == "refitted_without_encoder"
    assert model.project.promoted_model.report["encoder"] == ""


def test_a_crash_leaves_the_model_served_and_no_fit_outlasts_a_later_erasure(rest, monkeypatch):
    model = served(rest, preset="cicle")
    with monkeypatch.context() as patch:
        patch.setattr(fitting, "certify", Mock(side_effect=MemoryError))
        failed = start(rest, "failed")
    assert model.project.promoted_model.is_ready

    erase(rest, column="text", values=["A zanzibarq"])
    assert places_with("zanzibarq") == set()
    rest.post(f"erasures/{failed['id']}/resume/")

    outcome()
    assert places_with("zanzibarq") == set()
    assert model.project.promoted_model.sources["rows"] == 40
