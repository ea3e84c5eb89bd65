"""A run's new subjects."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from shortlist.jobs import control
from shortlist.platform.models import Role, Run, Theme, ThemeScan
from shortlist.platform.runs import theme_scans, themes
from shortlist.web.forms import Form
from shortlist.web.pages import POST, Request, about
from shortlist.web.runs import show_run
from shortlist.web.templatetags.shortlist import counted


class NameForm(Form):
    name = forms.CharField(label="Name of the label")


@about(Run, live=True)
def index(request: Request, run: Run) -> HttpResponse:
    if not run.is_ready:
        return redirect("run", run.pk)
    return show_run(request, "runs/themes.html", run, scan=_scan(run), themes=themes.themes_of(run))


@about(Run)
def card(request: Request, run: Run) -> HttpResponse:
    """It loads after the run's summary, and again until the scan is over."""
    context = {"run": run, "scan": _scan(run), "themes": themes.themes_of(run)}
    return render(request, "runs/themes_card.html", context)


def _scan(run: Run) -> ThemeScan:
    scan = theme_scans.scan_of(run)
    return control.start(scan) if scan.is_active else scan


@about(Theme, Role.EDITOR, POST)
def make_label(request: Request, theme: Theme) -> HttpResponse:
    if count := themes.make_label(request.user, theme, **NameForm.of(request).checked()):
        messages.success(
            request, f"“{theme.label}” is a label, with {counted(count, 'row')} to review first."
        )
    return redirect("themes", theme.run_id)


urlpatterns = [
    path("runs/<int:pk>/themes/", index, name="themes"),
    path("runs/<int:pk>/themes/card/", card, name="themes-card"),
    path("themes/<int:pk>/label/", make_label, name="theme-label"),
]
