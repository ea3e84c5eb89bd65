"""Training a model, reading its report, and choosing the one that a project serves."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from shortlist.jobs import control
from shortlist.platform import corrections, projects, serving, training
from shortlist.platform.models import LLMPolicy, Model, Preset, Project, Role
from shortlist.web import model_charts
from shortlist.web.forms import DatasetField, Form, ModelField, PercentField, labelled_datasets
from shortlist.web.llm_choices import llm_choices
from shortlist.web.pages import FORM, POST, Request, about, back, show
from shortlist.web.paging import page_of

TARGETS: dict[str, Any] = {
    "min_value": round(100 * training.LOWEST_TARGET, 1),
    "max_value": round(100 * training.HIGHEST_TARGET, 1),
}


class TrainForm(Form):
    dataset = DatasetField(label="Learn from")
    target_accuracy = PercentField(
        label="How accurate must accepted rows be? (%)",
        initial=95,
        help_text="Shortlist accepts as many rows as it can at this accuracy, and leaves the rest "
        "for you to review. You can change it afterwards without training again.",
        **TARGETS,
    )
    with_reviews = forms.BooleanField(
        label="Learn from the team's reviews too", required=False, initial=True
    )
    preset = forms.ChoiceField(
        choices=Preset.choices,
        initial=Preset.AUTO,
        help_text="Auto is the most accurate. The other two follow their papers.",
    )
    llm = forms.ChoiceField(label="LLM", required=False)
    llm_policy = forms.ChoiceField(
        label="Ask the LLM",
        required=False,
        choices=[("", "As the preset does"), *LLMPolicy.choices],
    )
    target_coverage = PercentField(
        label="Shortlist coverage (%)",
        required=False,
        widget=forms.NumberInput({"placeholder": "Automatic"}),
        help_text="How often the right label must be on the shortlist. Higher makes it longer.",
        **TARGETS,
    )
    seed = forms.IntegerField(initial=42, min_value=0, max_value=2**32 - 1)
    per_class = forms.BooleanField(
        label="Hold that coverage for each label, not just on average", required=False
    )

    def __init__(self, project: Project, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.offer("dataset", labelled_datasets(project))
        self.llm_choices = llm_choices(project, [self["llm"].data or ""])
        self.offer("llm", [("", "None"), *((name, name) for name in self.llm_choices.names)])


class DeriveForm(Form):
    target_accuracy = PercentField(label="Another target (%)", required=False, **TARGETS)
    llm_policy = forms.ChoiceField(label="Ask the LLM", required=False, choices=LLMPolicy.choices)


class RollbackForm(Form):
    to = ModelField(label="Model to roll back to")

    def __init__(self, project: Project, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.offer("to", project.models.all())


class TryForm(Form):
    text = forms.CharField()


@about(Project)
def index(request: Request, project: Project) -> HttpResponse:
    models = project.models.select_related("dataset")
    compared = project.comparisons.select_related(
        "baseline__model", "candidate__model", "candidate__dataset"
    )
    return show(
        request,
        "models/list.html",
        project,
        page=page_of(request, models.defer("policy", "dataset__preview", "dataset__report")),
        promoted=project.promoted_model,
        earlier=project.earlier_model,
        comparisons=compared[:10],
    )


@about(Project, Role.EDITOR, FORM)
def new(request: Request, project: Project) -> HttpResponse:
    largest = labelled_datasets(project).order_by("-labelled_count", "-id").first()
    initial = {"dataset": request.GET.get("dataset", largest), "llm": settings.DEFAULT_LLM}
    form = TrainForm.of(request, project=project, initial=initial)
    if form.is_valid():
        with form.showing_refusals():
            given = dict(form.cleaned_data)
            if not given["llm_policy"]:
                del given["llm_policy"]
            model = training.create_model(request.user, project, **given)
            return redirect("model", control.start(model).pk)
    return show(
        request,
        "models/new.html",
        project,
        form=form,
        has_labels=largest is not None,
        has_reviews=project.reviews.filter(undone_at=None).exists(),
        llms=form.llm_choices,
    )


@about(Model)
def detail(request: Request, model: Model) -> HttpResponse:
    project = model.project
    unlearnt = project.reviews.filter(undone_at=None)
    if model.with_reviews:
        # Models that share a file learnt from the reviews made before the first of them.
        fitted = project.models.filter(file=model.file.name or "").earliest("id")
        unlearnt = unlearnt.filter(created_at__gt=fitted.created_at)
    return show(
        request,
        "models/detail.html",
        project,
        model=model,
        report=model.report,
        is_promoted=project.promoted_model == model,
        unlearnt=unlearnt.count(),
        doubts=corrections.open_suggestions(model).count() if model.is_ready else 0,
        policies=LLMPolicy.choices,
        targets=TARGETS,
    )


@about(Model)
def chart(request: Request, model: Model) -> HttpResponse:
    projects.require_ready(model.project, model, "model")
    return HttpResponse(model_charts.trade_off(model))


@about(Model, methods=POST)
def try_text(request: Request, model: Model) -> HttpResponse:
    form, prediction = TryForm.of(request), None
    if form.is_valid():
        with form.showing_refusals():
            [prediction] = serving.classify(model, [form.cleaned_data["text"]])
    return render(request, "models/answer.html", {"form": form, "prediction": prediction})


@about(Model, Role.EDITOR, POST)
def derive(request: Request, model: Model) -> HttpResponse:
    choices = {name: value for name, value in DeriveForm.of(request).checked().items() if value}
    derived = training.derive_model(request.user, model, **choices)
    return redirect("model", control.start(derived).pk)


@about(Model, Role.EDITOR, POST)
def retrain(request: Request, model: Model) -> HttpResponse:
    return redirect("model", control.start(training.retrain_model(request.user, model)).pk)


@about(Model, Role.OWNER, POST)
def promote(request: Request, model: Model) -> HttpResponse:
    projects.promote(request.user, model)
    messages.success(request, f"The project now serves {model}.")
    return back(request)


@about(Project, Role.OWNER, POST)
def roll_back(request: Request, project: Project) -> HttpResponse:
    model = projects.roll_back(
        request.user, project, **RollbackForm.of(request, project=project).checked()
    )
    messages.success(request, f"The project serves {model} again.")
    return redirect("models", project.pk)
