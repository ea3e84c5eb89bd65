import pytest

from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.review import annotations, audits, review_queue, reviews
from shortlist.platform.runs.predictions import Filters


def test_reviewers_get_different_rows_best_first(team, run):
    first, second, third = review_queue.queue_of(run)[:3]
    assert first.priority == max(p.priority for p in run.predictions.filter(needs_review=True))
    assert review_queue.next_prediction(team["reviewer"], run) == first
    assert review_queue.next_prediction(team["editor"], run) == second
    assert review_queue.next_prediction(team["reviewer"], run) == first
    review_queue.skip(team["reviewer"], first)
    assert review_queue.next_prediction(team["reviewer"], run) == third
    assert review_queue.next_prediction(team["owner"], run) == first


def test_nobody_overwrites_a_review_unseen(team, run):
    prediction = run.predictions.first()
    predicted = prediction.predicted_label
    first = reviews.review_prediction(team["reviewer"], prediction, " return ")
    with pytest.raises(ConflictError, match="reviewer has already chosen “Return”"):
        reviews.review_prediction(team["editor"], run.predictions.first(), "Invoice")
    second = reviews.review_prediction(team["editor"], prediction, None, replaces=first.pk)
    prediction.refresh_from_db()
    assert (
        prediction.predicted_label,
        prediction.final_label,
        annotations.decisions(run.project).count(),
    ) == (
        predicted,
        "",
        2,
    )
    with pytest.raises(ConflictError):
        reviews.undo_review(team["reviewer"], first)
    reviews.undo_review(team["editor"], second)
    assert run.predictions.first().final_label == "Return"
    with pytest.raises(InputError, match="no label"):
        reviews.review_prediction(team["reviewer"], prediction, "Retrun")


def test_undo_hands_the_row_back(owner, run):
    prediction = review_queue.next_prediction(owner, run)
    reviews.review_prediction(owner, prediction, "Return")
    assert review_queue.next_prediction(owner, run) != prediction
    reviews.undo_review(owner, reviews.last_review(owner, run))
    assert review_queue.next_prediction(owner, run) == prediction


def test_bulk_accept_leaves_reviews_and_the_audit_alone(owner, run):
    run.predictions.update(needs_review=False)
    audits.draw_audit(owner, run, 10)
    reviewed = run.predictions.filter(audit_row=None).first()
    reviews.review_prediction(owner, reviewed, None)
    assert reviews.accept_all(owner, run, Filters()).rows == 120 - 10 - 1
    assert all(
        p.reviewed_label == p.predicted_label for p in run.predictions.exclude(bulk_accept=None)
    )
    assert audits.open_rows(run).count() == 10


@pytest.mark.parametrize(("errors", "verdict"), [(0, "kept"), (2, "open"), (12, "broken")])
def test_the_audit_measures_accepted_rows(owner, run, errors, verdict):
    accepted = list(run.predictions.values_list("pk", flat=True)[:60])
    run.predictions.update(needs_review=True)
    run.predictions.filter(pk__in=accepted).update(needs_review=False)
    run.metrics["promised_accuracy"] = 0.9
    assert audits.draw_audit(owner, run, 40) == 40
    for number in range(40):
        row = review_queue.next_prediction(owner, run, audit=True)
        assert row.pk in accepted
        assert (
            reviews.review_prediction(
                owner, row, None if number < errors else row.predicted_label
            ).source
            == "audit"
        )
    assert review_queue.next_prediction(owner, run, audit=True) is None
    audit = audits.audit_of(run)
    assert (audit.checked, audit.accuracy, audit.verdict) == (40, (40 - errors) / 40, verdict)
