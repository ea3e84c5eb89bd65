"""Erasing rows: what it would touch, the click that starts it, and the records."""

from functools import partial
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path

from shortlist.jobs import control
from shortlist.platform.erasing import erasures, summary
from shortlist.platform.erasing.finding import Search, names_a_row
from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.models import Dataset, Erasure, Project, Role
from shortlist.web.forms import Form
from shortlist.web.pages import FORM, POST, Request, about, show
from shortlist.web.paging import page_of

COLUMN, ITEM_IDS = "column:", "item_ids"


class SearchForm(Form):
    place = forms.CharField(label="Look in", strip=False, widget=forms.Select)
    values = forms.CharField(
        label="For these values, one a line, or for one text of several lines",
        widget=forms.Textarea({"rows": 4, "spellcheck": "false"}),
        help_text="Each must be a whole cell. Capitals matter, except in e-mail addresses.",
    )

    def search(self, request: Request, project: Project) -> Search:
        """If a row holds all that is in the box, that is one value. Otherwise each line is one."""
        place, typed = self.checked()["place"], self.cleaned_data["values"]
        lines = [value for line in typed.split("\n") if (value := line.strip())]
        if place == ITEM_IDS:
            return erasures.search_for(request.user, project, item_ids=lines)
        search = partial(
            erasures.search_for, request.user, project, column=place.removeprefix(COLUMN)
        )
        if lines[1:] and names_a_row(whole := search(values=[typed])):
            return whole
        return search(values=lines)


@about(Project, Role.OWNER, FORM)
def index(request: Request, project: Project) -> HttpResponse:
    form = SearchForm.of(request)
    if form.is_bound:
        search = form.search(request, project)
        # Otherwise a text whose row has gone since would be taken apart, and match other rows.
        if request.POST.get("value_count", str(len(search.values))) != str(len(search.values)):
            raise ConflictError("The rows have changed since you looked. Look again.")
        return _start(request, search)
    form.fields["place"].widget.choices = [
        ("", "Choose…"),
        *((COLUMN + name, f"The column “{name[:60]}”") for name in erasures.columns_of(project)),
        (ITEM_IDS, "The ids that programs sent with their items"),
    ]
    page = page_of(request, project.erasures.select_related("created_by"))
    return _show(request, "list", project, form=form, page=page)


@about(Project, Role.OWNER, POST)
def preview(request: Request, project: Project) -> HttpResponse:
    """A part of the page. It is a POST so that no address or log holds the values."""
    form = SearchForm.of(request)
    try:
        touched = erasures.preview(search := form.search(request, project))
    except InputError as refusal:
        return _show(request, "preview", project, refusal=str(refusal))
    return _show(request, "preview", project, touched, searched=form, search=search)


@about(Dataset, Role.OWNER, FORM)
def of_dataset(request: Request, dataset: Dataset) -> HttpResponse:
    search = erasures.search_for(request.user, dataset.project, dataset=dataset)
    if request.method == "POST":
        return _start(request, search)
    touched = erasures.preview(search)
    return _show(request, "dataset", dataset.project, touched, dataset=dataset, section="datasets")


@about(Erasure, Role.OWNER)
def detail(request: Request, erasure: Erasure) -> HttpResponse:
    return _show(request, "detail", erasure.project, erasure.touched, erasure=erasure)


def _start(request: Request, search: Search) -> HttpResponse:
    return redirect("erasure", control.start(erasures.create_erasure(request.user, search)).pk)


def _show(
    request: Request, name: str, project: Project, touched: Any = None, **context: Any
) -> HttpResponse:
    models = [(x, summary.OUTCOMES[x["outcome"]]) for x in touched["models"]] if touched else []
    context = {"section": "settings", "touched": touched, "models": models} | context
    return show(request, f"erasures/{name}.html", project, **context)


urlpatterns = [
    path("projects/<int:pk>/erasures/", index, name="erasures"),
    path("projects/<int:pk>/erasures/preview/", preview, name="preview-erasure"),
    path("datasets/<int:pk>/erase/", of_dataset, name="erase-dataset"),
    path("erasures/<int:pk>/", detail, name="erasure"),
]
