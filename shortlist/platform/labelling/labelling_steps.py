"""The steps of a labelling: reading a sample, guessing, and handing on to a model and an audit."""

import hashlib
import json
from collections import Counter
from dataclasses import replace

from django.db.models import Exists, OuterRef, QuerySet

from shortlist import classifiers
from shortlist.platform.annotations import annotations
from shortlist.platform.audits import audits
from shortlist.platform.datasets.cleaned import CleanedStart
from shortlist.platform.datasets.rows import sample_rows
from shortlist.platform.errors import InputError
from shortlist.platform.labelling import consultations
from shortlist.platform.locks import lock_decisions
from shortlist.platform.models import (
    Dataset,
    Field,
    Labelling,
    LLMPolicy,
    Phase,
    Row,
    Run,
    RunKind,
    Status,
    User,
)
from shortlist.platform.models.annotations import BY_REVIEWERS, OUTDATED
from shortlist.platform.models.label_values import named
from shortlist.platform.projects.labels import labels_in_use
from shortlist.platform.projects.projects import lock, next_number
from shortlist.platform.review import review_queue
from shortlist.platform.runs.classifying import (
    CHUNK_ROWS,
    Answers,
    NewRow,
    store_predictions,
    writing,
)
from shortlist.platform.training import encoders, model_files
from shortlist.platform.training.fitting import snapshot
from shortlist.platform.training.training import model_of_labelling
from shortlist.platform.work import Lease, Step

READ_CHARACTERS = 4000
THEME_TEXTS, TYPICAL_TEXTS = 3000, 4
# It guesses anew once the decisions have grown by this share.
GROWTH = 0.04
MOST_ROUNDS = 3
FEWEST_ROWS_FOR_A_ROUND = 300


def plan(labelling: Labelling) -> list[Step]:
    if not labelling.file:
        return [Step(read_sample)]
    run = Run.with_parts.get(labelling=labelling.pk)
    if labelling.phase == Phase.LEARNING:
        return [Step(guess_anew)] if _is_stale(labelling, run) else []
    if labelling.phase == Phase.CLASSIFYING:
        is_due = run.is_ready or (run.is_guessing and run.trained.is_ready)
        return [Step(hand_on)] if is_due else []
    return [Step(begin_round)] if _needs_another_round(labelling, run) else []


def new_run(user: User, dataset: Dataset, field: Field) -> Run:
    """Make the unlisted run that holds a round's guesses. Call in a transaction."""
    lock(dataset.project)
    dataset.refresh_from_db(fields=["row_count"])  # The lock may have waited for an erasure.
    return Run.with_parts.create(
        kind=RunKind.LABELLING,
        project=dataset.project,
        field=field,
        dataset=dataset,
        total=dataset.row_count,
        status=Status.NEEDS_INPUT,
        created_by=user,
    )


def answered(labelling: Labelling) -> int:
    """How many of the dataset's texts people have decided."""
    in_dataset = labelling.dataset.rows.filter(text_key=OuterRef("text_key"))
    return annotations.reviews(labelling.field).filter(Exists(in_dataset)).count()


def open_texts(run: Run) -> int:
    """A large queue is counted in rows, which is quicker."""
    queue = review_queue.queue_of(run).order_by()
    if (rows := queue.count()) > 10 * CHUNK_ROWS:
        return rows
    return queue.values("row__text_key").distinct().count()


def read_sample(labelling: Labelling, lease: Lease) -> None:
    from shortlist.classifiers.labelling import Neighbourhood
    from shortlist.classifiers.themes.grouping import find_themes

    if labelling.file:
        return
    lease.progress("Reading the texts", 0, 100)
    start = CleanedStart("text", READ_CHARACTERS, whole=True)
    found = _sample(labelling).order_by("-position").values_list("text_key", "pk", start)
    firsts = {key: (pk, text) for key, pk, text in found.iterator(100)}
    if not firsts:
        raise InputError(f"“{labelling.dataset}” has no texts to label.")
    keys = sorted(firsts)  # As they are hashes, that is a random order.
    ids, texts = zip(*(firsts[key] for key in keys), strict=True)
    listed = encoders.listed()
    try:
        encoder = listed.first_for(texts) if listed.names else None
    except classifiers.EncoderUnavailable:
        encoder = None  # The model's page will say so.
    with model_files.encoder_errors():
        neighbourhood = Neighbourhood.build(
            texts, encoder, lambda stage, share: lease.progress(stage, round(100 * share), 100)
        )
        themes = []
        if labels_in_use(labelling.field).count() < 2:
            lease.progress("Grouping the texts", 0, 0)
            themes = find_themes(texts[:THEME_TEXTS], encoder, everything=True)
    name = model_files.store_fitted(labelling.project_id, neighbourhood)
    with lease.commit():
        labelling.store(
            file=name,
            text_keys=keys,
            themes=[
                {
                    "share": len(theme.members) / min(len(texts), THEME_TEXTS),
                    "words": theme.words,
                    "typical": [ids[place] for place in theme.members[:TYPICAL_TEXTS]],
                }
                for theme in themes
            ],
        )


def guess_anew(labelling: Labelling, lease: Lease) -> None:
    from shortlist.classifiers.labelling import guess
    from shortlist.platform.labelling.labelling_votes import Votes

    run, field = labelling.run, labelling.field
    if labelling.phase != Phase.LEARNING:
        return
    lease.progress("Learning from the answers", 0, 0)
    # Noted before they are read, so that what comes in meanwhile is learnt the next time.
    decision_count, digest = _decision_count(labelling), _labels_digest(labelling)
    sample = _sample(labelling).order_by("position")
    found = sample.values_list("pk", "text_key", annotations.file_label_of(field, "pk"))
    rows = [NewRow(pk, "", key) for pk, key, _ in found]
    said = {key: ids for _, key, ids in found if ids is not None}
    standing = annotations.reviews(field).exclude(OUTDATED)
    said |= dict(standing.values_list("text_key", field.column))
    today, consultation = field.current_labels(), consultations.consultation_of(labelling)
    votes = Votes(labelling, consultation, today) if consultation else None
    names = {pk: label.name for pk, label in today.items()}
    in_use = sorted(set(today.values()), key=str)
    places = {key: place for place, key in enumerate(labelling.text_keys)}
    answers = {places[key]: named(ids, names) or None for key, ids in said.items() if key in places}
    counts = Counter(row.text_key for row in rows)
    copies = [counts[key] for key in labelling.text_keys]
    neighbourhood = model_files.neighbourhood_of(labelling)
    with model_files.encoder_errors():
        guesses = guess(
            neighbourhood,
            {label.name: label.description for label in in_use},
            answers,
            copies=copies,
            total_rows=run.total,
            target=labelling.target_accuracy,
            several=field.takes_several,
            votes=votes.counted if votes else None,
        )
    predictions = guesses.predictions()
    for rank, place in enumerate(guesses.ask):
        predictions[place] = replace(predictions[place], priority=3 - rank / len(guesses.ask))

    def has_lost_a_label() -> bool:
        """Call within `writing`. If one has been removed, the plan asks for new guesses."""
        return field.labels.filter(pk__in=today).count() < len(today)

    with writing(run, lease):
        if has_lost_a_label():
            return
        run.refresh_from_db(fields=["guessed_labels"])
        run.store(guessed_labels=snapshot(in_use, today, run.guessed_labels))
    for start in range(0, len(rows), CHUNK_ROWS):
        chunk = rows[start : start + CHUNK_ROWS]
        guessed = Answers(
            run, [predictions[places[row.text_key]] for row in chunk], [0] * len(chunk)
        )
        with writing(run, lease):
            if has_lost_a_label():
                return
            store_predictions(run, lease, chunk, [guessed], replaces=True)
    can_train = len(set(answers.values()) - {None}) > 1
    is_enough = guesses.audit_now and len(answers) >= labelling.fewest_answers
    is_over = can_train and (is_enough or len(answers) == len(places))
    if votes:
        votes.record(rows, answers, guesses, lease)
        with model_files.encoder_errors():
            votes.go_on(neighbourhood, answers, guesses, copies, lease, is_learning=not is_over)
    with writing(run, lease):
        if has_lost_a_label():
            return
        run.store(guessed_labels=snapshot(in_use, today, []))
        labelling.store(
            learnt_decisions=decision_count, learnt_labels=digest, answers_left=guesses.answers_left
        )
        if is_over:
            # The audit waits for the model, and the model would wait for its own trial.
            is_no_help = consultation and consultations.has_let_down(consultation)
            policy = LLMPolicy.NEVER if is_no_help else LLMPolicy.AUTO
            run.store(model=model_of_labelling(labelling, policy))
            labelling.store(phase=Phase.CLASSIFYING)


def hand_on(labelling: Labelling, lease: Lease) -> None:
    """The model classifies the rows beyond the sample. Then an audit takes over."""
    run = labelling.run
    with lease.commit():
        lock_decisions(labelling.project_id)
        if run.is_guessing:
            run.requeue(number=next_number(labelling.project, "run"))
        elif run.is_ready:
            if audit := audits.audit_of(run) or audits.begin_audit(run, check_cost=0):
                audits.advance(audit)
            labelling.store(phase=Phase.CHECKING)


def begin_round(labelling: Labelling, lease: Lease) -> None:
    """The audit left most rows open, so learning more is cheaper than answering them all."""
    user = labelling.created_by
    assert user is not None  # People are deactivated, never deleted.
    if not _needs_another_round(labelling, labelling.run):
        return
    with lease.commit():
        labelling.store(
            run=new_run(user, labelling.dataset, labelling.field),
            phase=Phase.LEARNING,
            rounds=labelling.rounds + 1,
            learnt_labels="",
            fewest_answers=answered(labelling) * 3 // 2,
        )


def _sample(labelling: Labelling) -> QuerySet[Row]:
    from shortlist.classifiers.labelling import MOST_TEXTS

    return sample_rows(labelling.dataset, MOST_TEXTS).exclude(text="")


def _is_stale(labelling: Labelling, run: Run) -> bool:
    if labels_in_use(labelling.field).count() < 2:
        return False
    change = abs(_decision_count(labelling) - labelling.learnt_decisions)
    return (
        labelling.learnt_labels != _labels_digest(labelling)
        or change > GROWTH * labelling.learnt_decisions
        or (change > 0 and not review_queue.queue_of(run).exists())
        or _has_new_votes(labelling)
    )


def _has_new_votes(labelling: Labelling) -> bool:
    consultation = consultations.consultation_of(labelling)
    if consultation is None or consultation.learnt_rounds == consultation.rounds:
        return False
    return not consultations.unasked(consultation).exists()


def _needs_another_round(labelling: Labelling, run: Run) -> bool:
    audit = audits.audit_of(run)
    if not audit or audit.checks_left or not run.is_ready or audit.is_stopped:
        return False
    if labelling.rounds == MOST_ROUNDS or 2 * audit.certified_rows >= audit.design["sizes"][-1]:
        return False
    return open_texts(run) > max(FEWEST_ROWS_FOR_A_ROUND, answered(labelling))


def _decision_count(labelling: Labelling) -> int:
    return annotations.decisions(labelling.field).filter(BY_REVIEWERS, undone_at=None).count()


def _labels_digest(labelling: Labelling) -> str:
    labels = labelling.field.labels.order_by("pk")
    listed = list(labels.values_list("pk", "name", "description", "merged_into"))
    return hashlib.sha256(json.dumps(listed).encode()).hexdigest()
