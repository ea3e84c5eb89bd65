"""What people should know of live rows, said once on the pages and once to webhooks."""

from typing import Any

from django.db import transaction

from shortlist.platform.errors import ConflictError
from shortlist.platform.models import Model, Notice, Project, Role, User
from shortlist.platform.projects import projects, webhooks
from shortlist.platform.projects.access import require

MOST_SHOWN = 10


def post(kind: Notice.Kind, model: Model, message: str, **about: Any) -> Notice:
    """Call in a transaction."""
    notice = model.project.notices.create(kind=kind, model=model, message=message, **about)
    told = {"id": notice.pk, "model": model.whole.pk, "field": model.field_name, "message": message}
    webhooks.send(model.project_id, [{"event": f"live.{kind}"} | told])
    return notice


def name_of(part: Model) -> str:
    return f"{part}, in “{part.field}”," if part.part_count > 1 else str(part)


def current(project: Project) -> list[Notice]:
    """Any promotion answers a proposal, and ends what was said of the model before."""
    found = project.notices.filter(is_over=False, is_dismissed=False).select_related("model")
    if not (found := found.defer("model__report", "model__policy", "model__labels")[:MOST_SHOWN]):
        return []
    served, promoted = project.promoted_model, {x.model_id for x in project.promotions.all()}

    def is_current(notice: Notice) -> bool:
        model = notice.model.whole
        if model.pk in promoted:
            return model == served and notice.kind != Notice.Kind.PROPOSED
        is_retrained = notice.kind in (Notice.Kind.PROPOSED, Notice.Kind.NOT_PROPOSED)
        return not is_retrained or (served is not None and model.parent_id == served.pk)

    return list(filter(is_current, found))


@transaction.atomic
def accept_proposal(user: User, notice: Notice) -> None:
    """Promote the proposed model, unless it would replace one that it was not compared with."""
    project = notice.project
    require(user, project, Role.OWNER)
    projects.lock(project)
    served = project.promoted_model
    if notice.kind != Notice.Kind.PROPOSED:
        raise ConflictError("This notice proposes no model.")
    if served != notice.model and not (served and notice.model.parent_id == served.pk):
        raise ConflictError(
            f"The project has gone on to {served or 'serve no model'} since {notice.model} was "
            "proposed, so nothing was changed."
        )
    projects.promote(user, notice.model)


def dismiss(user: User, notice: Notice) -> None:
    require(user, notice.project, Role.EDITOR)
    notice.is_dismissed = True
    notice.save(update_fields=["is_dismissed"])
