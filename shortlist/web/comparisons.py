"""Comparing two models."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect

from shortlist.jobs import control
from shortlist.platform.models import Comparison, Project, Role
from shortlist.platform.runs import comparisons
from shortlist.web.forms import DatasetField, Form, ModelField, labelled_datasets, ready_models
from shortlist.web.pages import FORM, Request, about, show
from shortlist.web.paging import page_of, with_excerpts


class ComparisonForm(Form):
    candidate = ModelField(label="New model")
    baseline = ModelField(label="Against")
    dataset = DatasetField(
        label="On the labelled rows of",
        required=False,
        empty_label="Let Shortlist choose",
        help_text="Rows that either model learnt from are left out.",
    )

    def __init__(self, project: Project, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.offer("candidate", ready_models(project))
        self.offer("baseline", ready_models(project))
        self.offer("dataset", labelled_datasets(project))


@about(Project, Role.EDITOR, FORM)
def new(request: Request, project: Project) -> HttpResponse:
    models = list(ready_models(project))
    named = (model for model in models if str(model.pk) == request.GET.get("candidate"))
    candidate = next(named, models[0] if models else None)
    rivals = [project.promoted_model, candidate and candidate.parent, *models]
    baseline = next((model for model in rivals if model and model != candidate), None)
    initial = {"candidate": candidate, "baseline": baseline}
    form = ComparisonForm.of(request, project=project, initial=initial)
    if form.is_valid():
        with form.showing_refusals():
            comparison = comparisons.create_comparison(request.user, project, **form.cleaned_data)
            control.start(comparison.baseline)
            control.start(comparison.candidate)
            return redirect("comparison", comparison.pk)
    return show(request, "comparisons/new.html", project, form=form, has_two=len(models) > 1)


@about(Comparison)
def detail(request: Request, comparison: Comparison) -> HttpResponse:
    project, result = comparison.project, comparisons.result_of(comparison)
    old, new = comparison.baseline, comparison.candidate
    context: dict[str, Any] = {"old": old, "new": new, "runs": [old, new], "result": result}
    if result:
        page = page_of(request, with_excerpts(comparisons.changed_rows(comparison)), "row_id")
        today = project.current_labels()
        before, after = (run.labels_today for run in (old, new))
        context["page"] = page
        context["sides"] = [(old, result.baseline), (new, result.candidate)]
        context["changes"] = [
            (p, today[p.file_label], before.get(p.baseline_label), after.get(p.predicted_label))
            for p in page.rows
        ]
    return show(
        request, "comparisons/detail.html", project, promoted=project.promoted_model, **context
    )
