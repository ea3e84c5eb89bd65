"""Training labels that a model doubts."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect

from shortlist.platform.models import Doubt, Model, Role
from shortlist.platform.projects import labels
from shortlist.platform.review import annotations, doubts
from shortlist.web.forms import Form
from shortlist.web.pages import POST, Request, about, back, show
from shortlist.web.paging import page_of, with_excerpts


class CorrectionForm(Form):
    label = forms.CharField()


@about(Model)
def index(request: Request, model: Model) -> HttpResponse:
    if not model.is_ready:
        return redirect("model", model.pk)
    project, found = model.project, doubts.open_doubts(model)
    page, today = page_of(request, with_excerpts(found, 1200), "id"), project.current_labels()
    decisions = annotations.decisions(project).select_related("user", "label")
    decided = decisions.in_bulk([doubt.decision for doubt in page.rows if doubt.decision])
    return show(
        request,
        "review/doubts.html",
        project,
        model=model,
        page=page,
        doubts=[
            (doubt, today[doubt.file_label], today[doubt.label_id], decided.get(doubt.decision))
            for doubt in page.rows
        ],
        total=found.count(),
        labels=labels.labels_in_use(project),
        last=doubts.last_correction(request.user, model),
    )


@about(Doubt, Role.REVIEWER, POST)
def correct(request: Request, doubt: Doubt) -> HttpResponse:
    doubts.correct(request.user, doubt, CorrectionForm.of(request).checked()["label"])
    return back(request)
