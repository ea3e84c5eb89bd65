"""Adding, describing, renaming, merging and removing labels."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from shortlist.platform.models import Label, Project, Role
from shortlist.platform.models.projects import MAX_LABEL_LENGTH
from shortlist.platform.projects import access, labels
from shortlist.web.forms import Form
from shortlist.web.pages import FORM, POST, Request, about, show
from shortlist.web.paging import whole_number
from shortlist.web.templatetags.shortlist import counted


class LabelForm(Form):
    name = forms.CharField(max_length=MAX_LABEL_LENGTH)
    description = forms.CharField(
        required=False,
        max_length=labels.MAX_DESCRIPTION_LENGTH,
        widget=forms.Textarea({"rows": 3}),
        help_text="What belongs here, in a sentence. Reviewers see it at once, and the LLM in "
        "models trained from now on.",
    )


class MergeForm(Form):
    into: "forms.ModelChoiceField[Label]" = forms.ModelChoiceField(
        None, label="Merge into", empty_label="Choose a label"
    )

    def __init__(self, label: Label, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.offer("into", labels.labels_in_use(label.project).exclude(pk=label.pk))


@about(Project, methods=FORM)
def index(request: Request, project: Project) -> HttpResponse:
    form = LabelForm.of(request)
    if form.is_bound:
        access.require(request.user, project, Role.EDITOR)
    if form.is_valid():
        with form.showing_refusals():
            label = labels.add_label(request.user, project, **form.cleaned_data)
            messages.success(request, f"Reviewers can now choose “{label}”.")
            return redirect("labels", project.pk)
    in_use = labels.labels_in_use(project).prefetch_related("aliases", "merged")
    unused = set(labels.unused_labels(project).values_list("pk", flat=True))
    return show(request, "labels/list.html", project, form=form, labels=in_use, unused=unused)


@about(Label, Role.EDITOR, FORM)
def change(request: Request, label: Label) -> HttpResponse:
    if label.merged_into_id:
        return redirect("label", label.merged_into_id)
    form = LabelForm.of(request, initial={"name": label.name, "description": label.description})
    if form.is_valid():
        with form.showing_refusals():
            labels.change_label(request.user, label, **form.cleaned_data)
            messages.success(request, f"“{label}” is saved.")
            return redirect("labels", label.project_id)
    context = {"label": label, "form": form, "merge_form": MergeForm(label)}
    return show(request, "labels/change.html", label.project, **context)


@about(Label, Role.EDITOR, POST)
def merge(request: Request, label: Label) -> HttpResponse:
    into = MergeForm.of(request, label=label).checked()["into"]
    labels.merge_label(request.user, label, into)
    messages.success(request, f"“{label}” counts as “{into}” from now on.")
    return redirect("labels", label.project_id)


@about(Project, Role.EDITOR, POST)
def remove(request: Request, project: Project) -> HttpResponse:
    """Only the labels that the page showed: one that was added since stays."""
    ids = [whole_number(pk) or 0 for pk in request.POST.get("labels", "").split(",")]
    if chosen := list(labels.labels_in_use(project).filter(pk__in=ids)):
        labels.remove_labels(request.user, project, chosen)
        messages.success(request, f"You removed {counted(len(chosen), 'label')}.")
    return redirect("labels", project.pk)
