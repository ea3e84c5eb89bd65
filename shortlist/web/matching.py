"""Matching the labels of a run's file with those of its model."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect

from shortlist.jobs import control
from shortlist.platform.models import Role, Run
from shortlist.platform.review import matching
from shortlist.web.forms import Form
from shortlist.web.pages import FORM, Request, about, show
from shortlist.web.templatetags.shortlist import counted

MOST_CHOICES = 30_000  # in all the menus of the page


class MatchForm(Form):
    """Labels are sent by their place: a browser would alter line breaks within a name."""

    def __init__(self, run: Run, unknown: list[matching.UnknownLabel], **arguments: Any) -> None:
        super().__init__(**arguments)
        self.known = [label["name"] for label in run.labels]
        self.unknown = unknown[: min(200, MOST_CHOICES // (len(self.known) + 1) + 1)]
        for label in self.unknown:
            self.fields[f"label-{label.id}"] = forms.TypedChoiceField(
                label=f"“{label.name}”, in {counted(label.rows, 'row')}",
                choices=[("", "None: it is a new label"), *enumerate(self.known)],
                initial=self.known.index(label.likely) if label.likely else "",
                coerce=int,
                empty_value=None,
                required=False,
            )

    def matches(self) -> dict[str, str]:
        given = self.checked()
        places = {label.name: given[f"label-{label.id}"] for label in self.unknown}
        return {name: self.known[place] for name, place in places.items() if place is not None}


@about(Run, Role.EDITOR, FORM)
def match(request: Request, run: Run) -> HttpResponse:
    if not (unknown := matching.unknown_labels(run)):
        return redirect("run", run.pk)
    form = MatchForm.of(request, run=run, unknown=unknown)
    if form.is_bound:
        again = matching.match_labels(request.user, run, form.matches())
        return redirect("run", control.start(again).pk)
    more = len(unknown) - len(form.unknown)
    return show(request, "runs/match.html", run.project, run=run, form=form, more=more)
