"""Runs that ask an LLM, against stand-in servers."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.utils import timezone

from shortlist.classifiers.llm import Question
from shortlist.classifiers.llm.prompts import quote
from shortlist.jobs import control
from shortlist.jobs.models import Job
from shortlist.jobs.worker import work_once
from shortlist.platform.llm import llm_calls, servers, slots
from shortlist.platform.models import LLMCall
from shortlist.platform.runs import runs, serving
from shortlist.platform.training import training
from tests.fixtures import finish, import_rows, sample, skip_waits, work_off
from tests.stand_in import STAND_IN_LLM, CompatibleStandIn, StandIn, failing_on, knows


@pytest.fixture
def model(owner, project, dataset, stand_in):
    return finish(training.create_model(owner, project, [dataset], preset="cicle"))


@pytest.fixture
def unseen(owner, project):
    return import_rows(owner, project, sample("test")[:30] * 2)


@pytest.fixture
def asking(owner, project, model, unseen):
    """A run whose base classifier is through."""
    run = control.start(runs.create_run(owner, project, model, unseen))
    work_off(["cpu"])
    run.refresh_from_db()
    return run


def unsure_texts(run):
    return {p.row.text for p in run.predictions.select_related("row") if len(p.shortlist) > 1}


def test_sure_rows_come_first_and_each_unsure_text_costs_one_call(owner, project, asking, stand_in):
    unsure = unsure_texts(asking)
    assert (stand_in.calls, asking.done) == (0, 60 - 2 * len(unsure))
    assert runs.estimate_run(owner, project, asking.model, asking.dataset).llm_calls == 2 * len(
        unsure
    )
    finish(asking)
    assert sorted(chat.text for chat in stand_in.answered) == sorted(unsure)
    assert asking.llm_calls == asking.metrics["llm"]["calls"] == len(unsure) > 5
    for p in asking.predictions.filter(decided_by="llm"):
        assert p.predicted_label == p.llm_call.label
        assert p.predicted_label in p.shortlist
        assert len(p.llm_call.examples) == 2 * len(p.shortlist)
    assert asking.metrics["routes"]["llm"] == 2 * len(unsure)

    again = finish(runs.create_run(owner, project, asking.model, asking.dataset))
    assert (stand_in.calls, again.llm_calls, again.metrics["llm"]["reused"]) == (
        len(unsure),
        0,
        len(unsure),
    )


def test_the_budget_goes_where_it_helps_most(asking, stand_in):
    gains = dict(asking.predictions.exclude(llm_gain=None).values_list("row__text", "llm_gain"))
    control.cancel(asking.created_by, asking)
    asking.store(max_llm_calls=3)
    finish(control.resume(asking.created_by, asking))
    assert {chat.text for chat in stand_in.answered} == set(sorted(gains, key=gains.get)[-3:])
    rest = asking.predictions.filter(model_reason="llm_budget", decided_by="base")
    assert rest.count() == 2 * (len(gains) - 3)


def test_an_invalid_answer_falls_back_for_review(asking, stand_in):
    stand_in.fault = "invalid-label"
    fallbacks = finish(asking).predictions.filter(decided_by="fallback")
    assert len(fallbacks) == 2 * len(unsure_texts(asking))
    assert all(
        p.needs_review and p.predicted_label == p.base_label and p.llm_call.reply for p in fallbacks
    )


def test_outages_are_waited_out(asking, stand_in, settings):
    settings.LLM_TIMEOUT_SECONDS = 0.3
    for fault in ("404", "500", "503", "malformed", "hang"):  # more often than a job may crash
        stand_in.fault = fault
        skip_waits()
        assert stand_in.url in finish(asking, "waiting").error
    settings.LLM_TIMEOUT_SECONDS, stand_in.fault = 30, None
    skip_waits()
    assert finish(asking).metrics["routes"]["fallback"] == 0


@pytest.mark.parametrize("status", [403, 500])
def test_a_text_that_the_server_fails_on_costs_only_its_rows(asking, stand_in, status):
    text, other = sorted(unsure_texts(asking))[:2]
    stand_in.intercept = failing_on(quote(text), status, {"error": "Not this one"})
    served = serving.classify(asking.model, [text, other], keep_calls=False)
    assert [each.decided_by for each in served] == ["fallback", "llm"]

    fallbacks = finish(asking).predictions.filter(decided_by="fallback")
    assert [(p.row.text, p.review_reason, p.llm_call.reply) for p in fallbacks] == [
        (text, "llm_invalid", f"{status}: Not this one")
    ] * 2

    stand_in.intercept = None
    assert serving.classify(asking.model, [text])[0].decided_by == "fallback"
    LLMCall.objects.update(created_at=timezone.now() - llm_calls.FAILURE_STANDS)
    assert serving.classify(asking.model, [text])[0].decided_by == "llm"


def test_a_run_stays_away_for_as_long_as_the_server_asks(asking, stand_in, monkeypatch):
    monkeypatch.setattr(slots, "RECHECK_SECONDS", 0)
    stand_in.intercept = lambda _: (429, {"error": "Slow down"}, {"Retry-After": "900"})
    assert "Slow down" in finish(asking, "waiting").error
    soonest = Job.objects.earliest("ready_at").ready_at
    assert 600 < (soonest - timezone.now()).total_seconds() <= 900
    listings = stand_in.listings
    [row] = serving.classify(asking.model, [min(unsure_texts(asking))])
    assert (row.decided_by, stand_in.calls, stand_in.listings) == ("fallback", 1, listings)
    servers._client.cache_clear()  # A later test's server may get the same port.


def test_a_gateways_models_are_not_listed_after_each_answer(project, settings, monkeypatch):
    monkeypatch.setattr(slots, "RECHECK_SECONDS", 0)
    with CompatibleStandIn() as gateway:
        settings.OLLAMA_HOSTS, gateway.models[STAND_IN_LLM] = [gateway.url], None
        llm = slots.describe(STAND_IN_LLM)
        for text in "abcde":
            llm_calls.ask(project.pk, llm, Question(text, ("a", "b"), (), "cicle"), lambda: None)
    assert (gateway.calls, gateway.listings) == (5, 2)


def test_changed_weights_stop_the_run_and_none_of_their_answers_is_kept(asking, stand_in):
    work_once("llm")
    before = LLMCall.objects.count()
    stand_in.models[STAND_IN_LLM] = "other weights"
    assert "weights" in finish(asking, "failed").error
    assert LLMCall.objects.count() == before > 0


def test_resume_repeats_no_call(owner, asking, stand_in):
    work_once("llm")
    control.cancel(owner, asking)
    work_off()
    assert 0 < stand_in.calls < len(unsure_texts(asking))
    finish(control.resume(owner, asking))
    assert stand_in.calls == asking.llm_calls == len(unsure_texts(asking))


def test_classify_falls_back_when_the_llm_misses_its_deadline(asking, stand_in, settings):
    text = min(unsure_texts(asking))
    settings.CLASSIFY_DEADLINE_SECONDS, stand_in.fault = 0.3, "hang"
    [late] = serving.classify(asking.model, [text])
    assert (late.decided_by, late.needs_review, late.predicted_label) == (
        "fallback",
        True,
        late.base_label,
    )
    settings.CLASSIFY_DEADLINE_SECONDS, stand_in.fault = 30, None
    assert serving.classify(asking.model, [text])[0].decided_by == "llm"


def test_calls_keep_to_each_servers_slots_and_avoid_the_unfit(team, project, stand_in):
    llm = slots.describe(STAND_IN_LLM)

    def ask(number):
        try:
            question = Question(f"text {number}", ("a", "b"), (), "cicle", {})
            return llm_calls.ask(project.pk, llm, question, lambda: None).label
        finally:
            connection.close()

    with StandIn(latency=0.15) as wide, StandIn() as broken, StandIn() as stale:
        stand_in.latency, broken.fault, stale.models[STAND_IN_LLM] = 0.15, "500", "other weights"
        for server in (wide, broken, stale):
            servers.add_server(team["staff"], server.url, slots=3)
        with ThreadPoolExecutor(10) as threads:
            assert set(threads.map(ask, range(30))) <= {"a", "b"}
        assert (stand_in.peak_in_flight, wide.peak_in_flight, stale.calls) == (1, 3, 0)
        assert len(stand_in.answered) + len(wide.answered) == 30


def test_a_run_on_a_compatible_server_waits_reuses_and_notices_other_weights(
    owner, project, dataset, unseen, settings
):
    with CompatibleStandIn() as server:
        settings.OLLAMA_HOSTS, settings.DEFAULT_LLM = [server.url], STAND_IN_LLM
        model = finish(training.create_model(owner, project, [dataset], preset="cicle"))
        server.stop()
        run = finish(runs.create_run(owner, project, model, unseen), "waiting")
        assert f"The LLM server at {server.url}" in run.error
        server.start()
        skip_waits()
        assert finish(run).llm_calls == server.calls == len(unsure_texts(run)) > 5
        assert finish(runs.create_run(owner, project, model, unseen)).llm_calls == 0
        server.models[STAND_IN_LLM] = "other weights"
        skip_waits()  # A restart with other weights outlasts the list of models.
        fresh = import_rows(owner, project, sample("test")[30:60])
        assert "weights" in finish(runs.create_run(owner, project, model, fresh), "failed").error


def test_a_trial_decides_and_can_be_overridden_without_fitting_again(owner, project, stand_in):
    stand_in.answer = knows({row["text"]: row["label"] for row in sample("train")}, accuracy=0.1)
    dataset = import_rows(owner, project, sample("train")[:1200])
    tried = finish(training.create_model(owner, project, [dataset]))
    assert stand_in.calls > 0
    texts = [row["text"] for row in sample("test")[:60]]
    assert {p.decided_by for p in serving.classify(tried, texts)} == {"base"}
    overridden = finish(training.derive_model(owner, tried, llm_policy="always"))
    assert overridden.file == tried.file
    assert "llm" in {p.decided_by for p in serving.classify(overridden, texts)}


def test_an_llm_that_is_not_there_fails_before_fitting(owner, project, dataset, stand_in):
    model = finish(training.create_model(owner, project, [dataset], llm="absent:1b"), "failed")
    assert "absent:1b" in model.error
    assert not model.file
