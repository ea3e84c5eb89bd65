"""A large run's student: a model that learns the LLM's first answers, and may take the run over.

The run then is the student's. Every row is classified anew, so that its promise holds, but for
those that the LLM or a person has answered.
"""

from django.core.exceptions import PermissionDenied
from django.db.models import F, Func, Q, QuerySet, Value

from shortlist import classifiers
from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.models import (
    Comparison,
    Labelling,
    LLMPolicy,
    Model,
    Prediction,
    Preset,
    Row,
    Run,
)
from shortlist.platform.models.runs import CLOSED, PENDING, Student
from shortlist.platform.projects import activity
from shortlist.platform.projects.projects import lock
from shortlist.platform.runs.asking import sure_from
from shortlist.platform.runs.classifying import (
    CHUNK_ROWS,
    Answers,
    NewRow,
    answers_to,
    store_predictions,
    writing,
)
from shortlist.platform.runs.runs import sample_rows
from shortlist.platform.training import model_files, training, training_rows
from shortlist.platform.work import Lease, Step, WaitingError

TEACHING_CALLS = 2000  # and as many texts must still wait, or a student could not repay its trial
SAMPLE_ROWS = 1000
LEAST_SAVING = 0.1


def calls_before_teaching(run: Run) -> int | None:
    """None unless the run is still to have a student.

    One with a limit on calls has none to spare for a trial. One on a labelled file or in a
    comparison is there to measure its own model.
    """
    if run.student_state or run.max_llm_calls is not None:
        return None
    if run.model.preset != Preset.AUTO or not run.model.with_reviews:
        return None
    if all(part.model.llm_policy != LLMPolicy.AUTO for part in run.parts):
        return None
    if all(2 * part.labelled_count > run.total for part in run.parts):
        return None
    if Comparison.objects.filter(Q(baseline=run) | Q(candidate=run)).exists():
        return None
    left = TEACHING_CALLS - run.llm_calls
    # A stored answer costs no call, so the waves could else dwindle to one text each.
    return max(left, TEACHING_CALLS // 4) if left > 0 else 0


def wait_for_student(run: Run) -> None:
    if run.student_state == Student.LEARNING and run.student and run.student.is_active:
        message = f"{run.student} is learning from the LLM’s answers, to spare it calls."
        raise WaitingError(message, on=run.student)


def steps(run: Run) -> list[Step]:
    """Those that come before any further call to the LLM."""
    if run.stale_chunks:
        run.begin_stage("Classifying with the new model")
        return [Step(classify_anew, {"start": start}) for start in run.stale_chunks]
    if run.student_state == Student.LEARNING:
        return [Step(judge_student)]
    if calls_before_teaching(run) == 0 and _has_enough_to_teach(run) and _has_many_waiting(run):
        run.begin_stage("Learning from the LLM’s answers")
        return [Step(begin_student)]
    return []


def begin_student(run: Run, lease: Lease) -> None:
    if calls_before_teaching(run) is None:
        return
    assert run.created_by is not None  # People are deactivated, never deleted.
    try:
        with lease.commit():
            fields = [part.field.name for part in run.parts]
            student = training.retrain_model(run.created_by, run.model, fields=fields)
            run.store(student=student, student_state=Student.LEARNING)
    except (ConflictError, InputError, PermissionDenied) as problem:
        with lease.commit():
            _go_on_alone(run, f"No model could learn from the LLM’s answers. {problem}")


def judge_student(run: Run, lease: Lease) -> None:
    if run.student_state != Student.LEARNING:
        return
    student, problem, before, after = run.student, "", 0, 0
    if student and not (problem := _unfit(run.model, student)):
        before, after = _waiting_in_sample(run, student)
        if after >= (1 - LEAST_SAVING) * before:
            problem = "it would ask the LLM about as often"
    with writing(run, lease):
        lock(run.project)  # which keeps the student from being deleted
        if not (student and Model.objects.filter(pk=student.pk).exists()):
            _go_on_alone(run, "The model that learnt from the LLM’s answers was deleted.")
            return
        if problem:
            _go_on_alone(
                run, f"{student} was given the LLM’s answers, but was not used: {problem}."
            )
            return
        run.store(
            student_note=f"This run began with {run.model}. After {run.llm_calls:,} calls, "
            f"{student} learnt from the LLM’s answers and took over. It asks about "
            f"{1 - after / before:.0%} fewer of the other rows.",
            student_state=Student.TOOK_OVER,
            stale_chunks=[*range(0, run.dataset.positions, CHUNK_ROWS)],
        )
        for part, model in zip(run.parts, student.parts, strict=True):
            _hold_to_threshold(part, model)
            part.store(model=model)
        assert run.created_by is not None
        activity.record(run.created_by, run.project, "continued", f"{run} with {student}")


def classify_anew(run: Run, lease: Lease, start: int) -> None:
    if start not in run.stale_chunks:
        return
    chunk = run.dataset.rows.filter(position__gte=start, position__lt=start + CHUNK_ROWS)
    rows = _replaceable(run, chunk)
    answers = answers_to(run, rows)
    with writing(run, lease):
        still = {row.id for row in _replaceable(run, chunk)}
        if places := [place for place, row in enumerate(rows) if row.id in still]:
            kept = [
                Answers(part, [said[at] for at in places], [splits[at] for at in places])
                for part, said, splits in answers
            ]
            store_predictions(run, lease, [rows[at] for at in places], kept, replaces=True)
        run.store(stale_chunks=Func(F("stale_chunks"), Value(start), function="array_remove"))


def _go_on_alone(run: Run, note: str) -> None:
    run.store(student_state=Student.NOT_USED, student_note=note)


def _has_enough_to_teach(run: Run) -> bool:
    return any(training_rows.new_llm_labels(part.model) for part in run.parts)


def _has_many_waiting(run: Run) -> bool:
    waiting = Prediction.objects.filter(PENDING, run__in=run.parts)
    return waiting.values("run", "row__text_key").distinct()[TEACHING_CALLS - 1 :].exists()


def _unfit(teacher: Model, student: Model) -> str:
    if not student.is_ready:
        return "its training did not finish"
    if not any(part.report["llm_labels_tried"] for part in student.parts):
        return "too few of them were left that it could learn"
    if not any(part.report["llm_labels_learnt"] for part in student.parts):
        return "your labelled rows showed no gain from them"
    if _labels(student) != _labels(teacher):
        return "the labels have changed since the run’s own model was trained"
    if any(
        _promises(old) > _promises(new)
        for old, new in zip(teacher.parts, student.parts, strict=True)
    ):
        return "it cannot expect the target accuracy"
    return ""


def _labels(model: Model) -> list[tuple[int, dict[str, list[int]]]]:
    return [
        (part.field_id, {label["name"]: sorted(label["ids"]) for label in part.labels})
        for part in model.parts
    ]


def _promises(part: Model) -> bool:
    return bool(part.report["promise"]["certified"])


def _waiting_in_sample(run: Run, student: Model) -> tuple[int, int]:
    """The answers that wait for the LLM now, and those that would under the student."""
    rows = _replaceable(run, sample_rows(run.dataset, SAMPLE_ROWS))
    loaded = [model_files.classifier_of(part) for part in student.parts]
    with model_files.encoder_errors():
        by_field = classifiers.predict_fields(loaded, [row.text for row in rows])
    waiting = Prediction.objects.filter(PENDING, run__in=run.parts, row__in=[x.id for x in rows])
    return waiting.count(), sum(each.llm_gain is not None for own in by_field for each in own)


def _replaceable(run: Run, among: QuerySet[Row]) -> list[NewRow]:
    """A labelling's guesses stay too: they have learnt from people's answers on those very rows."""
    rows = [NewRow(*values) for values in among.order_by("position").values_list(*NewRow._fields)]
    stays = CLOSED | Q(llm_call__isnull=False) | Q(review_reason="failed")
    of_rows = Prediction.objects.filter(run__in=run.parts, row__in=[row.id for row in rows])
    kept = set(of_rows.filter(stays).values_list("row", flat=True))
    guessed = set(
        Labelling.objects.filter(run=run).values_list("text_keys", flat=True).first() or ()
    )
    return [row for row in rows if row.id not in kept and row.text_key not in guessed]


def _hold_to_threshold(part: Run, student: Model) -> None:
    """The LLM's answers so far must also be as sure as the student asks of its own."""
    policy = classifiers.Policy.from_json(student.policy or {})
    least = policy.llm_threshold if policy.uses_llm else policy.base_threshold
    answered = part.predictions.filter(needs_review=False, llm_call__isnull=False)
    answered.exclude(sure_from(least)).update(needs_review=True, review_reason="llm_uncertified")
