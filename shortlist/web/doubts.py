"""Training labels that a model doubts."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect

from shortlist.platform.annotations import annotations
from shortlist.platform.models import Doubt, Field, Label, Model, Role
from shortlist.platform.models.label_values import Ids, each_id
from shortlist.platform.projects import labels
from shortlist.platform.review import doubts
from shortlist.web.forms import Form
from shortlist.web.pages import POST, Request, about, back, show
from shortlist.web.paging import page_of, with_excerpts
from shortlist.web.review import REMOVED


class CorrectionForm(Form):
    label = forms.CharField()


class TagsForm(Form):
    """Those that are ticked, and one that is typed."""

    label = forms.CharField(required=False)
    tags = forms.MultipleChoiceField(required=False, error_messages=REMOVED)

    def __init__(self, field: Field, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.names = {str(pk): name for pk, name in field.current_names().items()}
        self.offer("tags", self.names.items())

    def answer(self) -> list[str]:
        given = self.checked()
        return [*(self.names[pk] for pk in given["tags"]), *filter(None, [given["label"]])]


@about(Model)
def index(request: Request, model: Model) -> HttpResponse:
    if not model.is_ready:
        return redirect("model", model.pk)
    project, found = model.project, doubts.open_doubts(model)
    page, today = page_of(request, with_excerpts(found, 1200), "id"), model.field.current_labels()
    decisions = annotations.decisions(project).select_related("user", "label")
    decided = decisions.in_bulk([doubt.decision for doubt in page.rows if doubt.decision])
    return show(
        request,
        "review/doubts.html",
        project,
        model=model,
        page=page,
        doubts=[
            (
                doubt,
                _sorted(doubt.file_label, today),
                _sorted(doubt.ids, today),
                decided.get(doubt.decision),
            )
            for doubt in doubts.with_names(page.rows, model.field.current_names())
        ],
        total=found.count(),
        labels=labels.labels_in_use(model.field),
        last=doubts.last_correction(request.user, model),
    )


def _sorted(ids: Ids, today: dict[int, Label]) -> list[Label]:
    return sorted({today[pk] for pk in each_id(ids)}, key=str)


@about(Doubt, Role.REVIEWER, POST)
def correct(request: Request, doubt: Doubt) -> HttpResponse:
    if (field := doubt.model.field).takes_several:
        doubts.correct(request.user, doubt, TagsForm.of(request, field=field).answer())
    else:
        doubts.correct(request.user, doubt, CorrectionForm.of(request).checked()["label"])
    return back(request)
