"""An audit certifies its run, with the sample's own labels standing in for people."""

import pytest

from shortlist.platform.audits import audits, checks, verdicts
from shortlist.platform.review import review_queue, reviews
from shortlist.platform.runs import acceptance
from tests.fixtures import next_row, work_off
from tests.platform.audits.checking import ROWS, check_in_tens, exported
from tests.web.visits import signed_in_as, url


def check_until_over(api, run, label_of=lambda row: ROWS[row["position"]]["label"]):
    address = f"/api/v1/runs/{run.pk}/"
    audit = api.post(f"{address}audit/").json()
    while audit["verdict"] == "open":
        assert audit["checks_left"] > 0
        handed = api.post(f"{address}next/").json()
        row = handed["prediction"]
        assert handed["blind"]
        assert not any(row[name] for name in ("predicted_label", "shortlist", "similar_examples"))
        api.post(
            f"/api/v1/predictions/{row['id']}/reviews/", {"label": label_of(row)}, format="json"
        )
        work_off()
        audit = api.get(f"{address}audit/").json()
    run.refresh_from_db()
    return audit


@pytest.mark.parametrize("rows_at_once", [acceptance.ROWS_AT_ONCE, 200])
def test_reviewing_certifies_a_run_whose_model_promises_nothing(
    api, unpromised, monkeypatch, rows_at_once
):
    monkeypatch.setattr(acceptance, "ROWS_AT_ONCE", rows_at_once)
    audit = check_until_over(api, unpromised)
    rows = exported(api, unpromised)
    accepted = [(row, truth) for row, truth in zip(rows, ROWS, strict=True) if row["promise"]]
    assert (audit["verdict"], verdicts.promise_of(unpromised)) == ("kept", "certified")
    assert len(accepted) == audit["certified_rows"] == unpromised.metrics["accepted"] > 150
    # One audit in ten may miss the target by a little.
    assert sum(row["predicted_label"] == truth["label"] for row, truth in accepted) > 0.74 * len(
        accepted
    )
    assert {(row["promise"], row["model"]) for row, _ in accepted} == {("certified 80%", "Model 1")}
    assert {row["promise"] for row in rows if row["needs_review"]} <= {None}
    assert all(row["promise"] or row["needs_review"] or row["reviewed_label"] for row in rows)
    assert not api.post(f"/api/v1/runs/{unpromised.pk}/next/").json()["blind"]


def test_a_model_that_was_too_bold_has_its_rows_sent_back(api, owner, bold):
    client = signed_in_as(owner)
    page = client.get(url("run", bold)).text
    assert "expected to be at least 80% right" in page
    assert "promised" not in page
    audit = check_until_over(api, bold, lambda row: None)
    assert (audit["verdict"], audit["checked"] <= 40) == ("broken", True)
    sent_back = bold.predictions.filter(model_reason="", audit_overrules=True)
    assert sent_back.count() > 0.9 * len(ROWS)
    assert verdicts.broken_runs([bold.model_id]) == [bold]
    assert api.get(f"/api/v1/runs/{bold.pk}/").json()["promise"] == "broken"
    for page in (url("run", bold), url("queues", bold.project), url("project", bold.project)):
        said = client.get(page).text
        assert "Promise broken" in said or "promise is broken" in said
        for invitation in ("An audit finds", "an audit<", ">Audit<", "checks come first"):
            assert invitation not in said


def test_only_blind_answers_count_and_undoing_one_is_noticed(owner, unpromised):
    audits.draw_audit(owner, unpromised)
    first = next_row(owner, unpromised)
    signed_in_as(owner).post(
        url("decide", first), {"label": "none"}
    )  # on its page, answer in sight
    assert (verdicts.audit_state(unpromised).checked, next_row(owner, unpromised)) == (0, first)
    made = []
    while not audits.audit_of(unpromised).certified_rows:
        row = next_row(owner, unpromised)
        made.append(reviews.review_prediction(owner, row, row.predicted_label))
    audits.stop_audit(owner, unpromised)
    assert verdicts.audit_state(unpromised).verdict == "kept"
    reviews.undo_review(owner, made[-1])
    reviews.undo_review(owner, made[-2])
    unpromised.refresh_from_db()
    assert (unpromised.certified_accuracy, unpromised.metrics["accepted"]) == (None, 0)
    assert verdicts.audit_state(unpromised).verdict == "open"


def test_a_given_number_of_rows_is_drawn_and_no_more(owner, unpromised):
    audits.draw_audit(owner, unpromised, 5)
    assert len(review_queue.hand_out(owner, unpromised, 50, audit=True).predictions) == 5


def test_the_review_button_starts_the_audit_and_hides_the_models_answer(owner, unpromised):
    client = signed_in_as(owner)
    link = client.get(url("project", unpromised.project)).context["next_step"].url
    page = client.get(link, follow=True)
    assert "the model's answer is hidden" in page.text
    assert [c.label.name for c in page.context["choices"]] == sorted({row["label"] for row in ROWS})
    assert url("prediction", page.context["prediction"]) + '"' not in page.text


def test_an_audit_waits_for_skipped_checks_and_does_not_give_up_on_them(owner, unpromised):
    audits.draw_audit(owner, unpromised)
    for _ in range(audits.FIRST_CHECKS):
        review_queue.skip(owner, review_queue.hand_out(owner, unpromised).predictions[0])
    while (handed := review_queue.hand_out(owner, unpromised, 10)).predictions:
        assert handed.blind
        agreed = {row.pk: row.predicted_label for row in handed.predictions}
        reviews.review_many(owner, unpromised, agreed)
    state = verdicts.audit_state(unpromised)
    assert (state.verdict, state.checked < 100) == ("open", True)
    assert "waits for the checks" in signed_in_as(owner).get(url("review", unpromised)).text
    review_queue.forget_skips(owner, unpromised)
    audit = check_in_tens(owner, unpromised, lambda row: row.predicted_label)
    assert audit.certified_rows > 0.85 * len(ROWS)


def test_a_review_that_could_see_the_answer_is_no_check(api, owner, unpromised):
    audits.draw_audit(owner, unpromised)
    seen = checks.open_checks(unpromised).first()
    made = api.post(f"/api/v1/predictions/{seen.pk}/reviews/", {"label": seen.predicted_label})
    assert made.status_code == 201
    assert verdicts.audit_state(unpromised).checked == 0


def test_rows_that_were_decided_before_an_audit_are_not_called_certified(api, owner, unpromised):
    unpromised.predictions.update(model_reason="")
    first = unpromised.predictions.order_by("row").first()
    reviews.review_prediction(owner, first, "Invoice")
    audits.draw_audit(owner, unpromised)
    audit = check_in_tens(owner, unpromised, lambda row: ROWS[row.row.position]["label"])
    promises = [row["promise"] for row in exported(api, unpromised)]
    assert (promises[0], promises.count("certified 80%")) == (None, audit.certified_rows)
