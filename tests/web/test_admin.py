import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.contrib import admin
from django.db import connection

from shortlist.platform.models import User
from shortlist.platform.projects import accounts, members
from shortlist.platform.review import reviews
from tests.web.visits import refusals, signed_in_as, url


def test_staff_see_only_their_projects_and_review_by_the_usual_rules(team, owner, project, run):
    client, prediction = signed_in_as(team["staff"]), run.predictions.first()
    change = url("admin:platform_prediction_change", prediction)
    invoice = {"right_label": project.labels.get(name="Invoice").pk}

    def listed(name, **filters):
        return client.get(url(f"admin:platform_{name}_changelist"), filters).context["cl"]

    def standing():
        prediction.refresh_from_db()
        return prediction.reviewed_label

    assert [listed(name).result_count for name in ("project", "run")] == [0, 0]
    assert listed("prediction", run=run.pk).result_count == 0
    assert client.get(url("admin:platform_run_change", run)).status_code == 302
    client.post(change, invoice)
    assert standing() is None

    members.set_member(owner, project, "staff", "viewer")
    assert listed("prediction").result_count == run.total
    assert listed("run", project=project.pk, status__exact="succeeded").result_count == 1
    assert listed("run", status__exact="failed").result_count == 0
    assert "macro_f1_interval" in client.get(url("admin:platform_run_change", run)).text
    assert client.get(change).status_code == 200
    assert client.post(change, invoice).status_code == 403

    members.set_member(owner, project, "staff", "owner")
    theirs = reviews.review_prediction(owner, prediction, "Return")
    assert "has already chosen" in refusals(client.post(change, invoice))[0]
    assert standing() == "Return"
    client.post(change, invoice | {"replaces": theirs.pk})
    assert standing() == "Invoice"
    assert listed("prediction", state="reviewed").result_count == 1

    for name, thing in {"project": project, "run": run, "prediction": prediction}.items():
        delete = url(f"admin:platform_{name}_delete", thing)
        assert client.post(delete, {"post": "yes"}).status_code == 403
    slow = {"row__text__icontains": "parcel"}
    assert client.get(url("admin:platform_prediction_changelist"), slow).status_code == 400


def test_predictions_are_searched_by_words_and_filtered_by_label_and_by_wrong(run):
    client = signed_in_as(User.objects.create_superuser("root"))
    listing, rows = url("admin:platform_prediction_changelist"), list(run.predictions.all())

    def check(keeps, **filters):
        found = set(client.get(listing, filters | {"all": ""}).context["cl"].result_list)
        assert found == set(filter(keeps, rows))
        assert 0 < len(found) < len(rows)

    check(lambda p: all(w in p.row.text.lower() for w in ("order", "my")), q="ORDER  my")
    check(lambda p: p.predicted_label == "Invoice", predicted_label="Invoice", run=run.pk)
    check(lambda p: p.predicted_label != p.true_label, wrong="yes")
    check(lambda p: p.predicted_label == p.true_label, wrong="no")
    for name in ("q", "predicted_label", "wrong", "run"):
        assert client.get(listing, {name: "\0"}).status_code == 200
    for table in ("prediction", "run", "project", "user"):
        assert "icon-no" not in client.get(url(f"admin:platform_{table}_changelist")).text


RIGHTS = {"is_active", "is_staff", "is_superuser"}


def take_away(right, client, person):
    body = dict.fromkeys(RIGHTS - {right}, "on") | {"username": person.username}
    return client.post(url("admin:platform_user_change", person), body)


@pytest.mark.parametrize("right", sorted(RIGHTS))
def test_the_last_superuser_who_can_sign_in_stays_one(platform, right):
    root = User.objects.create_superuser("root", password="x")
    User.objects.create_superuser("gone", password="x", is_active=False)
    User.objects.create_superuser("invited")
    client = signed_in_as(root)
    assert "needs an active superuser" in take_away(right, client, root).text
    assert getattr(User.objects.get(pk=root.pk), right)
    User.objects.create_superuser("heir", password="x")
    take_away(right, client, root)
    assert not getattr(User.objects.get(pk=root.pk), right)


def test_two_superusers_cannot_step_down_at_once(platform, monkeypatch):
    both_checked, check = threading.Barrier(2), accounts.keep_a_superuser

    def check_then_wait_for_the_other(changed):
        check(changed)
        with suppress(threading.BrokenBarrierError):
            both_checked.wait(timeout=1)

    def step_down(person):
        try:
            return take_away("is_superuser", signed_in_as(person), person).status_code
        finally:
            connection.close()

    monkeypatch.setattr(accounts, "keep_a_superuser", check_then_wait_for_the_other)
    people = [User.objects.create_superuser(name, password="x") for name in ("ann", "bob")]
    with ThreadPoolExecutor(2) as threads:
        assert sorted(threads.map(step_down, people)) == [200, 302]
    assert User.objects.filter(is_superuser=True).count() == 1


def test_djangos_checks_find_no_fault_in_the_admin():
    url("admin:index")  # The routes load it.
    assert admin.site.is_registered(User)
    assert admin.site.check(None) == []
