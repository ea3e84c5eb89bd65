"""A project's members and their roles."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path

from shortlist.platform.models import Member, Project, Role
from shortlist.platform.projects import access, members
from shortlist.web.forms import Form
from shortlist.web.pages import FORM, POST, Request, about, show


class RoleForm(Form):
    role = forms.ChoiceField(choices=Role.choices, initial=Role.REVIEWER)


class MemberForm(RoleForm):
    username = forms.CharField(max_length=150)


@about(Project, methods=FORM)
def index(request: Request, project: Project) -> HttpResponse:
    form = MemberForm.of(request)
    if form.is_bound:
        access.require(request.user, project, Role.OWNER)
    if form.is_valid():
        with form.showing_refusals():
            member = members.add_member(request.user, project, **form.cleaned_data)
            messages.success(request, f"{member.user} now has the {member.role} role.")
            return redirect("members", project.pk)
    return show(
        request,
        "projects/members.html",
        project,
        section="members",
        form=form,
        members=project.members.select_related("user"),
        roles=Role.choices,
    )


@about(Member, Role.OWNER, POST)
def change_role(request: Request, member: Member) -> HttpResponse:
    member = members.change_role(request.user, member, **RoleForm.of(request).checked())
    messages.success(request, f"{member.user} now has the {member.role} role.")
    return redirect("members", member.project_id)


@about(Member, methods=POST)
def remove(request: Request, member: Member) -> HttpResponse:
    members.remove_member(request.user, member)
    messages.success(request, f"{member.user} is no longer a member of “{member.project}”.")
    if member.user == request.user:
        return redirect("projects")
    return redirect("members", member.project_id)


urlpatterns = [
    path("projects/<int:pk>/members/", index, name="members"),
    path("members/<int:pk>/role/", change_role, name="change-role"),
    path("members/<int:pk>/remove/", remove, name="remove-member"),
]
