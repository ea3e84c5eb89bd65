"""What people can do to a labelling while it checks, and what its certificate then says."""

import threading
import time

import pytest
from django.db import connection

from shortlist.platform.audits import audits
from shortlist.platform.labelling import guessing, stopping
from shortlist.platform.models import Annotation, Audit, Labelling
from shortlist.platform.projects import labels
from shortlist.platform.review import merging, reviews
from tests.fixtures import import_rows, work_off
from tests.platform.labelling.test_finishing import call, until
from tests.platform.labelling.test_labellings import NAMES, ROWS, answer, exported, start

TEXTS = [row["text"] for row in ROWS]
COMMON = "Thank you for the quick reply"


@pytest.fixture
def begun(api, owner, project):
    def begin(texts, **options):
        rows = [{"id": f"r{at}", "text": text} for at, text in enumerate(texts)]
        return start(
            api, import_rows(owner, project, rows, "raw.csv"), **{"labels": NAMES} | options
        )

    return begin


def with_common_as(label):
    return lambda row: label if row["text"] == COMMON else ROWS[row["position"]]["label"]


def test_a_label_cannot_be_removed_from_under_the_checks(api, project, begun):
    address = begun(TEXTS[:200], labels=[*NAMES, "Typo"])
    until(api, address, lambda state: state["phase"] == "checking")
    refusal = api.delete(f"/api/v1/labels/{project.labels.get(name='Typo').pk}/")
    assert (refusal.status_code, "checks" in refusal.text) == (409, True)


def test_undoing_a_caught_mistake_takes_its_rows_out_of_the_certificate(api, owner, begun):
    address = begun([*TEXTS[:100], *[COMMON] * 200])
    state = call(api, address, "finish")
    other = next(name for name in NAMES if name != exported(api, state)[-1]["final_label"])
    api.post(f"/api/v1/runs/{state['run']}/checks/")
    assert answer(api, address, 100, with_common_as(other))["accuracy"]["certified"] > 0.5
    reviews.undo_review(owner, Annotation.objects.get(row__text=COMMON))
    assert (api.get(address).json()["accuracy"]["certified"] or 0) < 1 / 3


def test_the_copies_of_an_erased_row_are_still_checked(api, project, begun):
    address = begun([*TEXTS[:200], *[COMMON] * 150])
    call(api, address, "finish")
    rows = Labelling.objects.get().run.predictions
    rows.update(confidence=0.97)
    rows.filter(row__text=COMMON).update(predicted_label="Invoice", confidence=0.999)
    Labelling.objects.update(is_learnt=True)
    call(api, address, "resume")
    erasure = {"column": "id", "values": ["r200"]}
    api.post(f"/api/v1/projects/{project.pk}/erasures/", erasure, format="json")
    work_off()
    assert rows.filter(row__text=COMMON).count() == 149
    assert rows.filter(row__text=COMMON, pk__in=Audit.objects.get().order).count() == 1


def test_an_audit_of_accepted_rows_certifies_less_of_the_whole_file(api, begun):
    """Labellings of release 0.4.0 have such an audit."""
    address = begun(TEXTS[:300], target_accuracy=0.6)
    call(api, address, "finish")
    Labelling.objects.update(is_stopped=False, is_learnt=True, model=None)
    run = Labelling.objects.get().run
    unsure = list(run.predictions.order_by("confidence").values_list("pk", flat=True)[:150])
    run.predictions.update(confidence=0.9)
    run.predictions.filter(pk__in=unsure).update(novelty=1)
    audits.advance(audits.begin_audit(run, check_cost=0))
    guessed = dict(run.predictions.values_list("pk", "predicted_label"))
    while Audit.objects.get().checks_left:
        state = answer(api, address, 5, lambda row: guessed[row["id"]])
    right = 300 - state["answers_left"] - 0.4 * Audit.objects.get().certified_rows
    assert state["accuracy"]["certified"] == pytest.approx(right / 300, abs=0.005)
    assert state["accuracy"]["estimate"] is None
    done = until(api, address, lambda state: state["finished"])
    assert (done["accuracy"]["certified"], done["model"]) == (0.6, state["model"])


def test_a_higher_target_does_not_wake_it_beside_a_newer_labelling(api, project, begun):
    first = begun(TEXTS[:90], target_accuracy=0.6)
    until(api, first, lambda state: state["finished"])
    start(api, project.datasets.get(), target_accuracy=0.999)
    assert api.patch(first, {"target_accuracy": 0.99}).status_code == 409
    assert api.get(first).json()["target_accuracy"] == 0.6


def test_a_later_model_that_fails_does_not_keep_it_from_going_on(api, owner, project, begun):
    address = begun(TEXTS[:60], labels=NAMES[:2])
    state = call(api, address, "finish")
    merging.merge_label(owner, *project.labels.all())
    api.post(f"/api/v1/runs/{state['run']}/checks/", {"rows": 10})
    name = labels.labels_in_use(project).get().name
    failed = answer(api, address, 20, lambda row: name)
    assert (failed["status"], failed["finished"], failed["model"]) == (
        "failed",
        True,
        state["model"],
    )
    assert call(api, address, "resume")["needs_labels"]


@pytest.mark.django_db(transaction=True)
def test_it_can_be_finished_while_a_step_writes(api, owner, begun, monkeypatch):
    address, snapshot = begun(TEXTS[:60]), guessing.snapshot

    def press():
        stopping.finish(owner, Labelling.objects.get())
        connection.close()

    pressing = threading.Thread(target=press)

    def press_meanwhile(in_use, today, earlier):
        if not (earlier or pressing.ident):
            pressing.start()
            time.sleep(0.3)
        return snapshot(in_use, today, earlier)

    monkeypatch.setattr(guessing, "snapshot", press_meanwhile)
    answer(api, address, 5)
    pressing.join()
    api.get(address)
    work_off()
    assert api.get(address).json()["finished"]
