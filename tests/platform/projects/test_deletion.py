import pytest
from django.apps import apps
from django.core.files.storage import default_storage

from shortlist.platform.annotations import annotations
from shortlist.platform.audits import audits
from shortlist.platform.erasing import deletion
from shortlist.platform.errors import ConflictError
from shortlist.platform.models import Annotation, Prediction, Row
from shortlist.platform.projects import members, projects
from shortlist.platform.review import reviews
from shortlist.platform.runs import runs
from shortlist.platform.training import training
from tests.fixtures import finish, import_rows, next_row, sample


def test_what_is_in_use_is_not_deleted(owner, model, run):
    with pytest.raises(ConflictError, match="used by Model 1"):
        deletion.delete_dataset(owner, model.datasets.get())
    with pytest.raises(ConflictError, match="used by Run 1"):
        deletion.delete_model(owner, model)
    assert default_storage.exists(model.file.name)
    assert Row.objects.count() == 520


def test_reviews_outlive_their_run_and_go_with_the_last_copy_of_their_text(
    owner, model, unseen, run
):
    reviews.review_prediction(owner, run.predictions.first(), "Return")
    deletion.delete_run(owner, run)
    assert not Prediction.objects.exists()
    assert finish(training.retrain_model(owner, model)).sources["reviews"] == 1
    copy = import_rows(owner, unseen.project, sample("test")[:120])
    deletion.delete_dataset(owner, unseen)
    assert annotations.standing(copy.project).get().row.dataset == copy
    deletion.delete_dataset(owner, copy)
    assert (Annotation.objects.count(), Row.objects.count()) == (400, 400)


def test_shared_arrays_go_with_their_last_model(owner, model):
    name, derived = (
        model.file.name,
        finish(training.derive_model(owner, model, target_coverage=0.9)),
    )
    deletion.delete_model(owner, model)
    assert default_storage.exists(name)
    deletion.delete_model(owner, derived)
    assert not default_storage.exists(name)


def test_a_deleted_project_leaves_nothing(owner, project, dataset, unseen, stand_in):
    model = finish(training.create_model(owner, project, [dataset], preset="cicle"))
    run = runs.create_run(owner, project, model, unseen, max_llm_calls=3)
    with pytest.raises(ConflictError, match="still running"):
        deletion.delete_project(owner, project)
    finish(run).predictions.filter(row__position=0).update(model_reason="")
    projects.promote(owner, model)
    audits.draw_audit(owner, run)
    reviews.review_prediction(owner, next_row(owner, run), "Return")
    next_row(owner, run)
    deletion.delete_project(owner, project)
    tables = apps.get_app_config("platform").get_models()
    assert [table.__name__ for table in tables if table.objects.exists()] == ["User"]
    assert not default_storage.exists(model.file.name)


def test_a_project_keeps_an_owner(owner, project):
    with pytest.raises(ConflictError):
        members.set_member(owner, project, "owner", "viewer")
    with pytest.raises(ConflictError):
        members.remove_member(owner, project.members.get())
    assert project.members.get().role == "owner"
