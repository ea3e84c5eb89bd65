"""The pages that ask before something is deleted."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from shortlist.platform import deletion
from shortlist.platform.errors import InputError
from shortlist.platform.models import Dataset, Model, Project, Role, Run, User
from shortlist.web.forms import Form
from shortlist.web.pages import FORM, Request, about, show


class NameForm(Form):
    name = forms.CharField(label="Type the project's name to confirm")


@about(Project, Role.OWNER, FORM)
def project(request: Request, project: Project) -> HttpResponse:
    form = NameForm.of(request)
    if form.is_valid():
        with form.showing_refusals():
            if form.cleaned_data["name"].split() != project.name.split():
                raise InputError("That is not this project's name.", "name")
            deletion.delete_project(request.user, project)
            messages.success(request, f"“{project}” is deleted.")
            return redirect("projects")
    return show(
        request,
        "confirm.html",
        project,
        section="settings",
        form=form,
        question=f"Delete “{project}”?",
        consequence="Its datasets, models, runs, reviews and files go with it, for everybody.",
        way_back=reverse("settings", args=[project.pk]),
    )


@about(Dataset, Role.EDITOR, FORM)
def dataset(request: Request, dataset: Dataset) -> HttpResponse:
    consequence = "Its rows, its file and the reviews of its rows go with it."
    return _ask(request, dataset, "dataset", deletion.delete_dataset, consequence)


@about(Model, Role.EDITOR, FORM)
def model(request: Request, model: Model) -> HttpResponse:
    consequence = "Programs that call it by its id will get an error."
    return _ask(request, model, "model", deletion.delete_model, consequence)


@about(Run, Role.EDITOR, FORM)
def run(request: Request, run: Run) -> HttpResponse:
    consequence = "Its predictions and its audit go. Later models still learn from its reviews."
    return _ask(request, run, "run", deletion.delete_run, consequence)


def _ask(
    request: Request,
    work: Dataset | Model | Run,
    kind: str,
    delete: Callable[[User, Any], None],
    consequence: str,
) -> HttpResponse:
    form, way_back = Form.of(request), reverse(kind, args=[work.pk])
    if form.is_valid():
        with form.showing_refusals():
            delete(request.user, work)
            messages.success(request, f"“{work}” is deleted.")
            return redirect(f"{kind}s", work.project_id)
    return show(
        request,
        "confirm.html",
        work.project,
        section=f"{kind}s",
        form=form,
        question=f"Delete “{work}”?",
        consequence=consequence,
        way_back=way_back,
    )
