"""Watching, cancelling and resuming slow work of any kind."""

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django_htmx.http import HttpResponseClientRefresh

from shortlist.jobs import control
from shortlist.jobs.kinds import TABLES
from shortlist.platform import lanes
from shortlist.platform.models import Delivery, Pull, Watch, Work
from shortlist.platform.projects import access
from shortlist.web.pages import POST, Request, back, signed_in
from shortlist.web.templatetags.shortlist import progress_of


@signed_in()
def progress(request: Request, kind: str, pk: int) -> HttpResponse:
    work = _find(request, kind, pk)
    if not work.is_active:
        return HttpResponseClientRefresh()
    return render(request, "shared/progress_bar.html", progress_of(work))


@signed_in(POST)
def cancel(request: Request, kind: str, pk: int) -> HttpResponse:
    control.cancel(request.user, _find(request, kind, pk))
    return back(request)


@signed_in(POST)
def resume(request: Request, kind: str, pk: int) -> HttpResponse:
    control.resume(request.user, _find(request, kind, pk))
    return back(request)


def _find(request: Request, kind: str, pk: int) -> Work:
    table = TABLES.get(kind)
    if table is None or table in (Delivery, Watch):
        raise Http404
    if table is Pull:
        access.require_staff(request.user)
        return get_object_or_404(Pull, pk=pk)
    work = get_object_or_404(access.visible(request.user, table), pk=pk)
    if request.method == "POST" and (project_id := access.project_id_of(table, pk)):
        lanes.will_change(project_id)
    return work
