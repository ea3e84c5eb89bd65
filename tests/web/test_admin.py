from shortlist.platform import members, reviews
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
