"""What people should know of live rows, said once on the pages and once to webhooks."""

from typing import Any

from shortlist.platform.models import Model, Notice, Project, Role, User
from shortlist.platform.projects import webhooks
from shortlist.platform.projects.access import require

MOST_SHOWN = 10


def post(kind: Notice.Kind, model: Model, message: str, **about: Any) -> Notice:
    """Call in a transaction."""
    notice = model.project.notices.create(kind=kind, model=model, message=message, **about)
    told = {"id": notice.pk, "model": model.whole.pk, "field": model.field.name, "message": message}
    webhooks.send(model.project_id, [{"event": f"live.{kind}"} | told])
    return notice


def name_of(part: Model) -> str:
    return f"{part}, in “{part.field}”," if part.part_count > 1 else str(part)


def current(project: Project) -> list[Notice]:
    """A promotion answers a proposal, and ends what was said of the model before."""
    found = project.notices.filter(is_over=False, is_dismissed=False).select_related("model")
    if not (found := found.defer("model__report", "model__policy", "model__labels")[:MOST_SHOWN]):
        return []
    served, promoted = project.promoted_model, {x.model_id for x in project.promotions.all()}
    return [
        notice
        for notice in found
        if notice.model.whole.pk not in promoted
        or (notice.model.whole == served and notice.kind != Notice.Kind.PROPOSED)
    ]


def dismiss(user: User, notice: Notice) -> None:
    require(user, notice.project, Role.EDITOR)
    notice.is_dismissed = True
    notice.save(update_fields=["is_dismissed"])
