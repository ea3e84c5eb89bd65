"""Who belongs to a project, and in which role."""

from django.db import transaction

from shortlist.platform import activity
from shortlist.platform.access import require
from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.models import Member, Project, Role, User
from shortlist.platform.projects import lock


@transaction.atomic
def set_member(user: User, project: Project, username: str, role: str) -> Member:
    """Add a member, or change one's role."""
    require(user, project, Role.OWNER)
    lock(project)
    person = User.objects.filter(username=username, is_active=True).first()
    if person is None:
        raise InputError(f"Nobody is called “{username}”. Staff can invite them.", "username")
    member, _ = project.members.update_or_create(user=person, defaults={"role": Role(role)})
    _require_an_owner(project)
    activity.record(user, project, "made", f"{person} {role}")
    return member


@transaction.atomic
def remove_member(user: User, member: Member) -> None:
    """Owners remove anybody, and everybody may leave."""
    project = member.project
    if member.user_id != user.pk:
        require(user, project, Role.OWNER)
    lock(project)
    member.delete()
    _require_an_owner(project)
    activity.record(user, project, "removed", member.user)


def _require_an_owner(project: Project) -> None:
    if not project.members.filter(role=Role.OWNER).exists():
        raise ConflictError("A project needs an owner. Make somebody else one first.")
