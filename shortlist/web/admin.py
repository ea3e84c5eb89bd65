"""Django admin: staff read their own projects, and review as the pages do."""

import json
from copy import copy
from functools import cached_property
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.contrib.admin.forms import AdminAuthenticationForm
from django.contrib.admin.views.main import SEARCH_VAR
from django.contrib.auth import admin as auth_admin  # noqa: F401 (registers Group, removed below)
from django.contrib.auth.models import Group
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import Truncator, get_text_list

from shortlist.jobs import control
from shortlist.platform.audits import checks
from shortlist.platform.errors import InputError
from shortlist.platform.models import Prediction, Project, Role, Run, RunKind, User
from shortlist.platform.models.label_values import in_words
from shortlist.platform.models.runs import WRONG
from shortlist.platform.projects import access, accounts, labels, members
from shortlist.platform.review import reviews
from shortlist.platform.runs.predictions import (
    REVIEW_STATES,
    has_label,
    hidden_keys,
    is_hidden,
    listed,
)
from shortlist.web.accounts import SignInForm
from shortlist.web.choices import ticked
from shortlist.web.paging import whole_number, with_excerpts
from shortlist.web.review import NONE_FITS
from shortlist.web.templatetags.shortlist import percent

MOST_LISTED = 10_000
RIGHTS = ("is_active", "is_staff", "is_superuser")
RUNS_TO_FILTER_BY = 30


class AdminSignInForm(SignInForm, AdminAuthenticationForm):
    pass


def sign_in(request: Any, extra_context: Any = None) -> HttpResponse:
    """The admin's own form knows only passwords."""
    if settings.OIDC_ISSUER and not request.user.is_staff:
        if request.user.is_authenticated:
            raise PermissionDenied("Only staff can use the admin.")
        return redirect_to_login(request.GET.get("next") or reverse("admin:index"))
    return admin.AdminSite.login(admin.site, request, extra_context)


def change_password(request: Any, extra_context: Any = None) -> HttpResponse:
    if not settings.PASSWORDS:
        return redirect("password")
    return admin.AdminSite.password_change(admin.site, request, extra_context)


admin.site.login = sign_in  # type: ignore[method-assign]
admin.site.password_change = change_password  # type: ignore[method-assign, assignment]
admin.site.login_form = AdminSignInForm
admin.site.site_header = admin.site.site_title = "Shortlist admin"
admin.site.enable_nav_sidebar = False
admin.site.disable_action("delete_selected")
admin.site.unregister(Group)


class PersonForm(forms.ModelForm):
    def clean(self) -> None:
        """The admin checks and saves a form in one transaction."""
        super().clean()
        changed = copy(self.instance)
        for right in RIGHTS:
            setattr(changed, right, self.cleaned_data[right])
        try:
            accounts.keep_a_superuser(changed)
        except InputError as refusal:
            self.add_error(None, str(refusal))


def _quoted(things: list[Any]) -> str:
    return str(get_text_list([*dict.fromkeys(f"“{thing}”" for thing in things)], "and"))


@admin.register(User)
class PeopleAdmin(admin.ModelAdmin):
    """For superusers, who alone have its permissions. People are deactivated, not deleted.

    Django's UserAdmin would add a page that sets passwords without a link, and so without a record.
    """

    form = PersonForm
    list_display = ("username", "standing", "last_login")
    list_filter = RIGHTS
    ordering = ("name_key",)
    search_fields = ("username",)

    def get_queryset(self, request: Any) -> QuerySet[User]:
        return User.objects.people().order_by(*self.ordering)

    def standing(self, person: User) -> str:
        if not person.is_active:
            return "Deactivated"
        return "Superuser" if person.is_superuser else "Staff" if person.is_staff else "User"

    def get_readonly_fields(self, request: Any, obj: Any = None) -> tuple[str, ...]:
        is_connected = obj and obj.is_connected
        return (*(["single_sign_on"] if is_connected else []), "if_deactivated")

    def get_fields(self, request: Any, obj: Any = None) -> tuple[str, ...]:
        return ("username", *self.get_readonly_fields(request, obj), *RIGHTS)

    @admin.display(description="single sign-on")
    def single_sign_on(self, person: User) -> str:
        follows = settings.OIDC_STAFF_GROUPS and not person.is_superuser
        note = " Their groups set their staff status at each sign-in." if follows else ""
        return f"As {person.identity}.{note}"

    def if_deactivated(self, person: User) -> str:
        said = ["They cannot sign in, and their tokens do not work."]
        if tokens := list(accounts.tokens_in_use().filter(user=person)):
            said.append(f"Programs have lately used {_quoted(tokens)}.")
        if person.is_active and (projects := members.owned_alone(person)):
            said.append(f"You become the owner of {_quoted(projects)}, where there is no other.")
        return " ".join(said)

    def save_model(self, request: Any, obj: Any, form: Any, change: bool) -> None:
        is_deactivated = "is_active" in form.changed_data and not obj.is_active
        if is_deactivated and (projects := members.hand_on_projects(request.user, obj)):
            messages.warning(
                request,
                f"{obj} was the only active owner of {_quoted(projects)}, so you are one now. "
                "Pass that on under Members.",
            )
        obj.save(update_fields=["username", "name_key", *RIGHTS])

    def has_add_permission(self, request: Any) -> bool:
        return False

    def has_delete_permission(self, request: Any, obj: Any = None) -> bool:
        return False


class MembersAdmin(admin.ModelAdmin):
    """Read-only, and only within the user's projects."""

    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    def get_queryset(self, request: Any) -> QuerySet[Any]:
        checks.seal(request.user)
        return access.visible(request.user, self.model)

    def get_view_on_site_url(self, obj: Any = None) -> str | None:
        return obj and reverse(self.opts.model_name, args=[obj.pk])

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """Only the listed filters: others would read a million rows."""
        names = {getattr(each, "parameter_name", each) for each in self.list_filter}
        return lookup.removesuffix("__exact") in names

    def has_module_permission(self, request: Any) -> bool:
        return request.user.is_staff

    def has_view_permission(self, request: Any, obj: Any = None) -> bool:
        return request.user.is_staff

    def has_add_permission(self, request: Any) -> bool:
        return False

    def has_change_permission(self, request: Any, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: Any, obj: Any = None) -> bool:
        return False


class ProjectFilter(admin.SimpleListFilter):
    title = parameter_name = "project"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        return [(str(p.pk), p.name) for p in access.visible(request.user, Project)]

    def queryset(self, request: Any, rows: QuerySet[Any]) -> QuerySet[Any]:
        return rows.filter(project=whole_number(chosen)) if (chosen := self.value()) else rows


def _listed_run(request: Any) -> Run | None:
    runs = access.visible(request.user, Run, parts=True).exclude(kind=RunKind.LIVE)
    chosen = request.GET.get("run")
    return (runs.filter(pk=whole_number(chosen) or 0) if chosen else runs).first()


class RunFilter(admin.SimpleListFilter):
    """Predictions are listed a run at a time, as their indexes are. The newest is the default."""

    title = parameter_name = "run"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        runs = (
            access.visible(request.user, Run, parts=True)
            .filter(number__isnull=False)
            .values_list("pk", "project__name", "number", "part_count", "field__name")
        )
        return [
            (str(pk), f"{name}: run {n}" + f", {field}" * (parts > 1))
            for pk, name, n, parts, field in runs[:RUNS_TO_FILTER_BY]
        ]

    def value(self) -> str | None:
        return super().value() or next((str(pk) for pk, _ in self.lookup_choices), None)

    def choices(self, changelist: Any) -> Any:
        return list(super().choices(changelist))[1:]  # without "All"

    def queryset(self, request: Any, rows: QuerySet[Any]) -> QuerySet[Any]:
        run = _listed_run(request)
        if run is None:
            return rows.none()
        # Naming the dataset keeps a search from reading the texts of all the others.
        within = Q(row__dataset=run.dataset_id) if request.GET.get(SEARCH_VAR) else Q()
        within &= ~Q(row__text_key__in=hidden_keys(run.parts))
        # Through the run's own manager, all rows share one look-up of its labels.
        return with_excerpts(listed(run.predictions.all() & rows.filter(within)), 100)


class LabelFilter(admin.SimpleListFilter):
    title, parameter_name = "predicted label", "predicted_label"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        run = _listed_run(request)
        return sorted((label["name"],) * 2 for label in run.labels) if run else []

    def queryset(self, request: Any, rows: QuerySet[Any]) -> QuerySet[Any]:
        if not (name := self.value()):
            return rows
        run = _listed_run(request) if (name, name) in self.lookup_choices else None
        return rows.filter(has_label(run, "predicted_label", name)) if run else rows.none()


class WrongFilter(admin.SimpleListFilter):
    title, parameter_name = "match with the file's label", "wrong"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        return [("yes", "Wrong"), ("no", "Right")]

    def queryset(self, request: Any, rows: QuerySet[Any]) -> QuerySet[Any]:
        conditions = {"yes": WRONG, "no": Q(true_label__gt="") & ~WRONG}
        return rows.filter(conditions.get(self.value() or "", Q()))


class StateFilter(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        return [(state, state.replace("_", " ").capitalize()) for state in REVIEW_STATES]

    def queryset(self, request: Any, rows: QuerySet[Any]) -> QuerySet[Any]:
        return rows.filter(REVIEW_STATES.get(self.value() or "", Q()))


@admin.register(Project)
class ProjectAdmin(MembersAdmin):
    list_display = ("name", "created_at")
    fields = ("name", "description", "created_at")
    list_filter = ("is_demo",)
    search_fields = ("name",)


@admin.register(Run)
class RunAdmin(MembersAdmin):
    list_display = ("__str__", "project", "status", "total", "accepted", "accuracy", "rows")
    list_filter = (ProjectFilter, "status")
    list_select_related = ("project",)
    fields = (
        "project", "model", "dataset", "status", "error", "done", "total", "llm_calls",
        "accepted", "accuracy", "macro_f1", "coverage", "rows", "all_metrics",
    )  # fmt: skip

    def accepted(self, run: Run) -> str:
        return percent(run.metrics["accepted"] / run.total if run.metrics else None)

    def accuracy(self, run: Run) -> str:
        return percent(run.metrics.get("accuracy"))

    def macro_f1(self, run: Run) -> str:
        return percent(run.metrics.get("macro_f1"))

    def coverage(self, run: Run) -> str:
        return percent(run.metrics.get("coverage"))

    def rows(self, run: Run) -> str:
        listing = reverse("admin:platform_prediction_changelist")
        return format_html('<a href="{}?run={}">Predictions</a>', listing, run.pk)

    def all_metrics(self, run: Run) -> str:
        return format_html("<pre>{}</pre>", json.dumps(run.metrics, indent=2, ensure_ascii=False))


class FirstRows(Paginator):
    """Counting, and skipping to a page, both read every row on the way."""

    @cached_property
    def count(self) -> int:
        return self.object_list.order_by()[:MOST_LISTED].count()  # type: ignore[attr-defined]


class ReviewForm(forms.ModelForm):
    right_label = forms.ChoiceField()
    replaces = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def __init__(self, *given: Any, **named: Any) -> None:
        super().__init__(*given, **named)
        in_use = labels.labels_in_use(self.instance.field)
        self.names = {str(label.pk): label.name for label in in_use}
        self.fields["right_label"] = forms.ChoiceField(
            choices=[("", "Choose a label"), *self.names.items(), (NONE_FITS, "None of these")]
        )
        if self.instance.field.takes_several:
            self.fields["right_label"] = forms.MultipleChoiceField(
                choices=self.names.items(), required=False, widget=forms.CheckboxSelectMultiple
            )
            self.initial["right_label"] = [str(label.pk) for label in ticked(self.instance)]
        self.initial["replaces"] = self.instance.annotation_id


@admin.register(Prediction)
class PredictionAdmin(MembersAdmin):
    form = ReviewForm
    paginator = FirstRows
    ordering = ("run_id", "row_id")
    sortable_by = ()
    list_filter = (RunFilter, WrongFilter, StateFilter, "decided_by", LabelFilter)
    search_fields = ("row__text",)
    search_help_text = "Finds the texts of this run that hold all the words, in any order."
    list_display = (
        "excerpt", "predicted", "true", "certainty", "decided_by", "state", "reviewed",
    )  # fmt: skip
    readonly_fields = (
        "text", "run", "predicted", "certainty", "shortlist", "decided_by", "review_reason",
        "true", "reviewed",
    )  # fmt: skip

    def has_change_permission(self, request: Any, obj: Any = None) -> bool:
        return obj is None or access.covers(
            access.role_in(request.user, obj.run.project), Role.REVIEWER
        )

    def get_object(self, request: Any, object_id: str, from_field: Any = None) -> Any:
        found = super().get_object(request, object_id, from_field)
        return None if found is None or is_hidden(found) else found

    def get_fields(self, request: Any, obj: Any = None) -> tuple[str, ...]:
        may_review = self.has_change_permission(request, obj)
        return (*self.readonly_fields, *(("right_label", "replaces") if may_review else ()))

    def save_model(self, request: Any, obj: Any, form: Any, change: bool) -> None:
        label, replaces = form.cleaned_data["right_label"], form.cleaned_data["replaces"]
        names = (
            [form.names[pk] for pk in label] if isinstance(label, list) else form.names.get(label)
        )
        reviews.review_prediction(
            request.user, obj, names, replaces=replaces, blind=False, saw_own=False
        )
        control.follow_up(obj.run)

    def change_view(self, request: Any, *given: Any, **named: Any) -> HttpResponse:
        try:
            return super().change_view(request, *given, **named)
        except InputError as refusal:
            messages.error(request, str(refusal))
            return redirect(request.get_full_path())

    @admin.display(description="text")
    def excerpt(self, prediction: Any) -> str:
        return Truncator(prediction.excerpt).chars(100) or "(empty)"

    @admin.display(description="predicted label")
    def predicted(self, prediction: Prediction) -> str:
        return in_words(prediction.predicted_label)

    @admin.display(description="true label")
    def true(self, prediction: Prediction) -> str:
        return in_words(prediction.true_label)

    @admin.display(description="reviewed label")
    def reviewed(self, prediction: Prediction) -> str | None:
        return prediction.reviewed_label and in_words(prediction.reviewed_label)

    def text(self, prediction: Prediction) -> str:
        return prediction.row.text

    def state(self, prediction: Prediction) -> str:
        return render_to_string("predictions/state.html", {"prediction": prediction})

    @admin.display(description="confidence")
    def certainty(self, prediction: Prediction) -> str:
        return percent(prediction.confidence)
