"""Comparing two models."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect

from shortlist.jobs import control
from shortlist.platform.errors import ConflictError
from shortlist.platform.models import Comparison, Project, Role
from shortlist.platform.models.label_values import named
from shortlist.platform.review import decisions
from shortlist.platform.runs import comparisons
from shortlist.web.forms import DatasetField, Form, ModelField, labelled_datasets, ready_models
from shortlist.web.pages import FORM, Request, about, field_asked, show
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
    project, by_field = comparison.project, comparisons.sides_of(comparison)
    if not by_field:
        raise ConflictError(
            "One side of this comparison is a labelling's run, which cannot be measured by the "
            "labels that it learnt. Compare the two models again."
        )
    decisions.reveal(request.user, project)
    field = field_asked(request, by_field)
    result, old, new = (
        comparisons.result_of(by_field[field]),
        by_field[field].baseline,
        by_field[field].candidate,
    )
    context: dict[str, Any] = {"old": old, "new": new, "runs": [old, new], "result": result}
    context |= {"fields": list(by_field), "field": field}
    if result:
        page = page_of(request, with_excerpts(comparisons.changed_rows(by_field[field])), "row_id")
        names = field.current_names()
        context["page"] = page
        context["sides"] = [(old, result.baseline), (new, result.candidate)]
        context["changes"] = [
            (
                p,
                named(p.file_label, names),
                old.as_today(p.baseline_label),
                new.as_today(p.predicted_label),
            )
            for p in page.rows
        ]
    return show(
        request, "comparisons/detail.html", project, promoted=project.promoted_model, **context
    )
