"""Merging two labels, and what that means for the checks that told them apart."""

from django.db import transaction

from shortlist.platform.audits import checks
from shortlist.platform.errors import InputError
from shortlist.platform.locks import lock_decisions, lock_labels
from shortlist.platform.models import Label, Role, User
from shortlist.platform.projects import activity
from shortlist.platform.projects.access import require
from shortlist.platform.projects.labels import labels_in_use
from shortlist.platform.review import decisions


@transaction.atomic
def merge_label(user: User, label: Label, into: Label) -> Label:
    """Count `label` as `into` from now on. Trained models keep telling the two apart."""
    project = label.project
    require(user, project, Role.EDITOR)
    lock_decisions(project.pk)
    lock_labels(project.pk)
    if labels_in_use(label.field).filter(pk__in=[label.pk, into.pk]).count() != 2:
        raise InputError("Choose two different labels that are in use in one field.", "into")
    label.merged.update(merged_into=into)
    Label.objects.filter(pk=label.pk).update(merged_into=into)
    decisions.judge_again(checks.forgive(label.field))
    activity.record(user, project, "merged", f"the label “{label}” into “{into}”")
    return into
