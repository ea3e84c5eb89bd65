"""Training labels that a model doubts."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect

from shortlist.platform import corrections, labels
from shortlist.platform.models import Model, Origin, Role, Suggestion
from shortlist.web.forms import Form
from shortlist.web.pages import POST, Request, about, back, show
from shortlist.web.paging import page_of


class CorrectionForm(Form):
    label = forms.CharField()


@about(Model)
def index(request: Request, model: Model) -> HttpResponse:
    if not model.is_ready:
        return redirect("model", model.pk)
    project, doubts = model.project, corrections.open_suggestions(model)
    page, today = page_of(request, doubts, "id"), labels.current_labels(project)
    own = project.reviews.filter(user=request.user, origin=Origin.CORRECTION, undone_at=None)
    return show(
        request,
        "review/corrections.html",
        project,
        model=model,
        page=page,
        doubts=[(s, today[s.row.label_id], today[s.label_id]) for s in page.rows],
        total=doubts.count(),
        labels=labels.labels_in_use(project),
        last=own.select_related("row").first(),
    )


@about(Suggestion, Role.REVIEWER, POST)
def decide(request: Request, suggestion: Suggestion) -> HttpResponse:
    label = CorrectionForm.of(request).checked()["label"]
    corrections.correct_row(request.user, suggestion, label)
    return back(request)
