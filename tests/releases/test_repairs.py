"""What 0.1.0 stored wrongly works after the upgrade."""

import pytest
from django.contrib.auth.hashers import make_password
from django.db import transaction
from django.test import Client

from shortlist.platform.errors import InputError
from shortlist.platform.models import Label, Model, User
from shortlist.platform.projects import accounts
from shortlist.platform.projects.projects import next_number
from tests.fixtures import as_released
from tests.web.visits import url

NAMESAKES = ("ann", "Ann", "ANN")


def test_namesakes_a_model_that_was_merged_under_and_deleted_numbers_are_mended(platform):
    """In one test, because the upgrade takes many seconds."""
    with as_released() as tables:
        for name in NAMESAKES:
            password = make_password(f"{name}'s own")
            tables.get_model("platform", "User").objects.create(username=name, password=password)
        project = tables.get_model("platform", "Project").objects.create(name="Tickets")
        kept = project.labels.create(name="Return")
        gone = project.labels.create(name="Wrong Item", merged_into=kept)
        project.aliases.create(label=gone, name=gone.name, key="wrong item")
        numbered = tables.get_model("platform", "Project").objects.create(name="Numbers")
        for name in ("1.0", "1", "01", "2.0", "1.00"):
            for each in (project, numbered):
                each.labels.create(name=name)
        project.activity.create(verb="deleted", subject="Model 7")
        dataset = project.datasets.create(preview={"first_rows": [["x" * 9000]]})
        project.datasets.create(labelled_count=3, preview={"options": {"label_column": "Topic"}})
        project.models.create(
            dataset=dataset,
            number=1,
            labels=[
                {"name": "Return", "ids": [kept.pk, gone.pk]},
                {"name": "Wrong Item", "ids": []},
            ],
            report={
                "promise": {
                    "more_rows": 6800,
                    "advice": "About 6,800 more labelled rows would help.",
                }
            },
        )
    merged = Label.objects.exclude(merged_into=None).exclude(name="Wrong Item")
    assert sorted(merged.values_list("project__name", "name", "merged_into__name")) == [
        ("Numbers", "1.0", "1"),
        ("Numbers", "1.00", "1"),
    ]
    model = Model.objects.get()
    assert (model.field.name, model.project.datasets.first().labelled_in(model.field_id)) == (
        "Topic",
        3,
    )
    assert [label["ids"] for label in model.labels] == [[kept.pk], [gone.pk]]
    assert model.report["promise"] == {
        "more_rows": None,
        "advice": "More labelled rows would help.",
    }
    assert model.datasets.get().preview == {"first_rows": [["x" * 500]]}
    with transaction.atomic():
        assert next_number(model.project, "model") == 8
    assert_namesakes_sign_in()


def assert_namesakes_sign_in():
    for name in NAMESAKES:
        client = Client()
        client.post(url("sign-in"), {"username": name, "password": f"{name}'s own"})
        assert client.get("/").context["user"].username == name
        User.objects.get(username=name).full_clean()
    assert User.objects.named("aNN") is None
    with pytest.raises(InputError, match="already exists"):
        accounts.add_user(User(username="aNN", password="!"))
