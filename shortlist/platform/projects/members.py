"""Who belongs to a project, and in which role."""

from django.db import transaction

from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.models import Member, Project, Role, User
from shortlist.platform.projects import activity, passwords
from shortlist.platform.projects.access import covers, require, role_in
from shortlist.platform.projects.projects import lock


@transaction.atomic
def add_member(user: User, project: Project, username: str, role: str) -> Member:
    require(user, project, Role.OWNER)
    lock(project)
    person = _person_called(username)
    if member := project.members.filter(user=person).first():
        raise ConflictError(
            f"{person} is already a member, as {member.role}. Change their role in the list.",
            "username",
        )
    return _give_role(user, project, person, role)


@transaction.atomic
def change_role(user: User, member: Member, role: str) -> Member:
    project = member.project
    require(user, project, Role.OWNER)
    lock(project)
    if not project.members.filter(pk=member.pk).exists():
        raise ConflictError(f"{member.user} is no longer a member.")
    return _give_role(user, project, member.user, role)


@transaction.atomic
def set_member(user: User, project: Project, username: str, role: str) -> Member:
    """Add a member, or change one's role."""
    require(user, project, Role.OWNER)
    lock(project)
    return _give_role(user, project, _person_called(username), role)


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


def _person_called(username: str) -> User:
    person = User.objects.named(username)
    if person is None or not person.is_active:
        raise InputError(f"Nobody is called “{username}”. Staff can invite them.", "username")
    return person


def _give_role(user: User, project: Project, person: User, role: str) -> Member:
    holder = passwords.link_holder(person)
    if holder and not covers(role_in(holder, project), Role(role)):
        raise ConflictError(
            f"{person} has not signed in yet. Their link is from {holder}, who "
            f"could use it to act as {role} here. Try again once {person} has signed in."
        )
    member, _ = project.members.update_or_create(user=person, defaults={"role": Role(role)})
    _require_an_owner(project)
    activity.record(user, project, "made", f"{person} {role}")
    return member


def _require_an_owner(project: Project) -> None:
    if not project.members.filter(role=Role.OWNER).exists():
        raise ConflictError("A project needs an owner. Make somebody else one first.")
