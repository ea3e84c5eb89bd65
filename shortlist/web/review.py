"""The review screen, for a run's queue and for its audit."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from shortlist.jobs import control
from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.models import Annotation, Label, Labelling, Prediction, Project, Role, Run
from shortlist.platform.projects import labels
from shortlist.platform.review import audits, doubts, review_queue, reviews, verdicts
from shortlist.platform.review.review_queue import Handed
from shortlist.platform.runs import themes
from shortlist.web.forms import Form, ready_models
from shortlist.web.pages import POST, Request, about, back, show
from shortlist.web.paging import page_of, whole_number
from shortlist.web.runs import listed_runs, show_run, with_progress

MOST_CHOICES = 9
NONE_FITS = "none"
SCREENS = ("review", "audit", "labelling")
# With more labels than this, a check is answered through the search alone.
MOST_BLIND_CHOICES = 40


@dataclass(frozen=True)
class Choice:
    label: Label
    probability: float | None
    is_shortlisted: bool


class DecisionForm(Form):
    label = forms.ChoiceField(error_messages={"invalid_choice": "It has been removed meanwhile."})
    # The review that the page showed, so that nobody's is overruled unseen.
    replaces = forms.IntegerField(required=False)
    blind = forms.BooleanField(required=False)

    def __init__(self, project: Project, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.names = {str(label.pk): label.name for label in project.labels.all()}
        self.offer("label", [(NONE_FITS, ""), *self.names.items()])


@about(Project)
def queues(request: Request, project: Project) -> HttpResponse:
    page = page_of(request, listed_runs(project))
    model = ready_models(project).first()
    return show(
        request,
        "review/queues.html",
        project,
        page=page,
        runs=with_progress(page.rows),
        model=model,
        labellings=project.labellings.select_related("dataset").defer("text_keys", "themes"),
        doubts=doubts.open_doubts(model).count() if model else 0,
    )


@about(Run, Role.REVIEWER)
def screen(request: Request, run: Run, name: str) -> HttpResponse:
    """`?checks=first` starts the audit, so that a team that simply reviews ends up certified."""
    if labelling := Labelling.objects.filter(run=run).first():
        return redirect("labelling", labelling.pk)
    if request.GET.get("checks") == "first":
        if run.is_ready and not run.dataset.labelled_count and not audits.audit_of(run):
            with suppress(ConflictError):  # No row is left that it could certify.
                audits.draw_audit(request.user, run)
        return redirect(name, run.pk)
    handed = asked_for(request, run) or review_queue.hand_out(
        request.user, run, audit=name == "audit"
    )
    return show_card(request, run, name, handed)


def asked_for(request: Request, run: Run) -> Handed | None:
    """`?prediction=` brings back a row after an undo or a clash."""
    if not (wanted := whole_number(request.GET.get("prediction", ""))):
        return None
    prediction = get_object_or_404(run.predictions, pk=wanted)
    return Handed([prediction], blind=audits.open_checks(run).filter(pk=wanted).exists())


def show_card(
    request: Request, run: Run, name: str, handed: Handed, **context: Any
) -> HttpResponse:
    control.follow_up(run)
    run.refresh_from_db()
    prediction, in_use = next(iter(handed.predictions), None), labels.labels_in_use(run.project)
    choices = []
    if handed.blind and len(in_use) <= MOST_BLIND_CHOICES:
        choices = [Choice(label, None, False) for label in in_use]
    elif prediction and not handed.blind:
        choices = choices_for(prediction, run)
    return show_run(
        request,
        "review/card.html" if request.htmx else "review/screen.html",
        run,
        screen=name,
        here=request.path,
        asked_for="prediction" in request.GET,
        prediction=prediction,
        blind=handed.blind,
        # Marks would tell of the model's answer.
        is_explained=run.model.is_ready and not handed.blind,
        choices=choices,
        labels=in_use,
        last=reviews.last_review(request.user, run, audit=name == "audit"),
        skipped=run.holds.filter(user=request.user, skipped=True).count(),
        audit=verdicts.audit_state(run),
        **context,
    )


def choices_for(prediction: Prediction, run: Run) -> list[Choice]:
    """The model's answer, the rest of its shortlist, then its next guesses, by today's names."""
    today, choices = run.labels_today, {}
    if new := themes.offered_label(prediction):
        choices[new] = Choice(new, None, True)
    for name in (prediction.predicted_label, *prediction.shortlist, *prediction.top_labels):
        if name and today[name] not in choices:
            is_shortlisted = name in prediction.shortlist or name == prediction.predicted_label
            probability = prediction.probabilities.get(name)
            choices[today[name]] = Choice(today[name], probability, is_shortlisted)
    return list(choices.values())[:MOST_CHOICES]


@about(Prediction)
def similar(request: Request, prediction: Prediction) -> HttpResponse:
    today = prediction.run.labels_today
    examples = [(e, today[e.label]) for e in review_queue.similar_examples(prediction)]
    return render(request, "review/similar.html", {"examples": examples})


@about(Prediction, Role.REVIEWER, POST)
def decide(request: Request, prediction: Prediction) -> HttpResponse:
    form = DecisionForm.of(request, project=prediction.run.project)
    try:
        given = form.checked()
        label = form.names.get(given["label"])
        reviews.review_prediction(
            request.user, prediction, label, replaces=given["replaces"], blind=given["blind"]
        )
        control.follow_up(prediction.run)
    except ConflictError:
        messages.error(request, "Somebody reviewed this text meanwhile, so yours was not saved.")
        return _go_on(request, prediction, stay=True)
    except InputError as refusal:
        messages.error(request, str(refusal))
        return _go_on(request, prediction, stay=True)
    return _go_on(request, prediction)


@about(Prediction, Role.REVIEWER, POST)
def skip(request: Request, prediction: Prediction) -> HttpResponse:
    review_queue.skip(request.user, prediction)
    return _go_on(request, prediction)


@about(Annotation, Role.REVIEWER, POST)
def undo(request: Request, decision: Annotation) -> HttpResponse:
    reviews.undo_review(request.user, decision)
    if decision.prediction and "screen" in request.POST:
        return _go_on(request, decision.prediction, stay=True)
    return back(request)


def _go_on(request: Request, prediction: Prediction, *, stay: bool = False) -> HttpResponse:
    if (name := request.POST.get("screen")) not in SCREENS:
        return redirect("prediction", prediction.pk)
    labelling = Labelling.objects.filter(run=prediction.run_id).first()
    if name == "labelling" and not labelling:  # It has begun another round, with another run.
        labelling, stay = prediction.run.dataset.labellings.order_by("id").last(), False
    address = (
        reverse("labelling", args=[labelling.pk])
        if labelling
        else reverse("audit" if name == "audit" else "review", args=[prediction.run_id])
    )
    return redirect(f"{address}?prediction={prediction.pk}" if stay else address)


@about(Run, Role.REVIEWER, POST)
def forget_skips(request: Request, run: Run) -> HttpResponse:
    review_queue.forget_skips(request.user, run)
    return back(request)


@about(Run, Role.REVIEWER, POST)
def draw_audit(request: Request, run: Run) -> HttpResponse:
    """Start the audit, or go on after it was stopped."""
    control.start(audits.draw_audit(request.user, run))
    return redirect("audit", run.pk)


@about(Run, Role.REVIEWER, POST)
def stop_audit(request: Request, run: Run) -> HttpResponse:
    control.start(audits.stop_audit(request.user, run))
    return back(request)
