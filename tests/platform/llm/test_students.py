"""What is learnt from the LLM's answers, within a large run and after one."""

from unittest.mock import Mock, patch

import pytest
from django.db.transaction import atomic

from shortlist.classifiers.policies import trial, trial_rows
from shortlist.jobs import control
from shortlist.platform.annotations import annotations, llm_labels
from shortlist.platform.erasing import deletion
from shortlist.platform.models import Annotation, Prediction, Source
from shortlist.platform.models.runs import Student
from shortlist.platform.runs import classifying, comparisons, plan, runs, students
from shortlist.platform.training import training, training_rows
from shortlist.platform.work import Step, WaitingError
from tests.fixtures import finish, import_rows, sample, skip_waits, work_off
from tests.stand_in import knows

TRUTH = {row["text"]: row["label"] for row in sample("train")}
FEW, REST = sample("train")[:100], sample("train")[100:340]


@pytest.fixture
def model(owner, project, stand_in, monkeypatch):
    monkeypatch.setattr(students, "TEACHING_CALLS", 70)
    monkeypatch.setattr(trial, "ROUND_ROWS", 15)
    monkeypatch.setattr(trial_rows, "MAX_CHOOSING_ROWS", 30)
    stand_in.answer = knows(TRUTH)
    few = import_rows(owner, project, FEW)
    return finish(training.create_model(owner, project, [few], target_coverage=0.95))


@pytest.fixture
def tickets(owner, project):
    return import_rows(owner, project, [{"text": row["text"]} for row in REST])


def waiting_for_its_student(owner, model, tickets):
    run = control.start(runs.create_run(owner, model.project, model, tickets))
    work_off()
    run.refresh_from_db()
    assert run.student
    return run


def test_a_student_takes_a_large_run_over_and_spares_calls(owner, project, model, tickets):
    # So weak a model asks about nearly every row, which would leave its student none to spare.
    model.store(report=model.report | {"llm": model.report["llm"] | {"unasked_errors": 0.05}})
    run = waiting_for_its_student(owner, model, tickets)
    wanted = run.llm_calls + run.predictions.exclude(llm_gain=None).count()
    ids = set(run.predictions.values_list("pk", "row"))
    answered = set(run.predictions.exclude(llm_call=None).values_list("pk", "predicted_label"))

    skip_waits()
    finish(run)

    assert (run.model, run.model.parent) == (run.student, model), run.student_note
    assert "took over" in run.student_note
    assert run.model.report["llm_labels_learnt"] >= 50
    assert run.llm_calls < wanted
    assert set(run.predictions.values_list("pk", "row")) == ids
    assert answered <= set(run.predictions.values_list("pk", "predicted_label"))
    assert not run.predictions.exclude(llm_gain=None).exists()
    assert not annotations.standing(project).exists()
    assert (run.model.sources["reviews"], run.model.report["rows"]) == (0, len(FEW))


def test_a_run_goes_on_alone_if_its_student_is_deleted(owner, model, tickets):
    run = waiting_for_its_student(owner, model, tickets)
    deletion.delete_model(owner, run.student)

    skip_waits()
    finish(run)

    assert (run.model, run.project.models.count()) == (model, 1)
    assert (run.student_state, "was deleted" in run.student_note) == ("not_used", True)


def test_a_run_with_a_limit_keeps_its_model_and_leaves_labels_for_the_next(owner, model, tickets):
    run = finish(runs.create_run(owner, model.project, model, tickets, max_llm_calls=70))

    labels = llm_labels.all_of(model.field)
    assert (run.model, run.student, run.llm_calls) == (model, None, 70)
    assert training_rows.new_llm_labels(model) == labels.count() >= 50
    said = Prediction.objects.filter(run=run).values_list("row", "predicted_label")
    assert set(labels.values_list("row", "label__name")) <= set(said)

    deletion.delete_run(owner, run)
    assert finish(training.retrain_model(owner, model)).report["llm_labels_learnt"] >= 50
    deletion.delete_dataset(owner, tickets)
    assert not Annotation.objects.filter(source=Source.LLM).exists()


def test_a_student_is_only_begun_where_it_can_learn_and_spoils_no_comparison(
    owner, project, model, django_assert_num_queries
):
    rows = [row | {"label": "" if at else row["label"]} for at, row in enumerate(REST)]
    partly = import_rows(owner, project, rows)
    run = runs.create_run(owner, project, model, partly)
    classifying.classify_rows(run, Mock(commit=atomic), 0, len(rows))
    run.store(llm_calls=69)
    assert students.calls_before_teaching(run) > 1

    run.store(llm_calls=70)  # as in a run from before answers were kept as labels
    assert students.steps(run) == []
    for row in partly.rows.all()[:50]:
        llm_labels.record(model.field, row.pk, row.text_key, model.labels[0]["ids"][0])
    assert students.steps(run) == [Step(students.begin_student)]
    with patch.dict(run.model.report, distinct_texts=30_000):
        assert students.steps(run) == []

    other = finish(training.derive_model(owner, model, llm=""))
    assert comparisons.create_comparison(owner, project, model, other, partly).baseline == run
    assert students.steps(run) == []
    run.store(student_state=Student.LEARNING, student=training.retrain_model(owner, model))
    assert comparisons.create_comparison(owner, project, model, other, partly).baseline != run
    with django_assert_num_queries(0), pytest.raises(WaitingError):
        plan.plan(run)
