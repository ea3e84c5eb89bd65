"""Who belongs to a project, and in which role."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import QuerySet

from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.models import Member, Project, Role, User
from shortlist.platform.models.accounts import name_key
from shortlist.platform.projects import activity, passwords
from shortlist.platform.projects.access import covers, require, role_in
from shortlist.platform.projects.projects import lock

LONGEST_PROGRAM_NAME = 100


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
    program = project.members.filter(user__is_program=True, user__username=username).first()
    return _give_role(user, project, program.user if program else _person_called(username), role)


@transaction.atomic
def add_program(user: User, project: Project, name: str, role: str) -> User:
    """Returns the project's program of this name, which becomes a member unless it is one."""
    require(user, project, Role.OWNER)
    lock(project)
    # A person's name can hold neither spaces nor brackets.
    username = f"{' '.join(name.split())[:LONGEST_PROGRAM_NAME]} (project {project.pk})"
    program = User.objects.filter(is_program=True, name_key=name_key(username)).first()
    if program is None:
        program = User(username=username, is_program=True)
        program.set_unusable_password()
        program.save()
    member = project.members.filter(user=program).first() or _give_role(
        user, project, program, role
    )
    if member.role != role:
        raise ConflictError(
            f"The program {program} has the {member.role} role. Choose that role to give it "
            "another token, or choose another name.",
            "role",
        )
    return program


@transaction.atomic
def remove_member(user: User, member: Member) -> None:
    """Owners remove anybody, and everybody may leave."""
    project = member.project
    if member.user_id != user.pk:
        require(user, project, Role.OWNER)
    lock(project)
    with _keeping_an_owner(project):
        member.delete()
    if member.user.is_program:
        member.user.tokens.all().delete()
    activity.record(user, project, "removed", member.user)


def owned_alone(person: User) -> list[Project]:
    """Returns the projects that have no other active owner."""
    owned = Project.objects.filter(members__user=person, members__role=Role.OWNER)
    return list(owned.exclude(pk__in=_active_owners().exclude(user=person).values("project")))


def hand_on_projects(superuser: User, person: User) -> list[Project]:
    """Call in the transaction that deactivates `person`. Returns the projects that it hands on.

    Deactivating a leaver cannot wait, so it is not refused. The superuser, who can act as an owner
    in any case, becomes the owner of what would otherwise have none.
    """
    for project in Project.objects.filter(members__user=person).order_by("pk"):
        lock(project)
    heir = superuser
    if person == superuser:  # The last superuser cannot be deactivated, so there is another.
        others = User.objects.filter(is_superuser=True, is_active=True).exclude(pk=person.pk)
        heir = others.earliest("pk")
    orphans = owned_alone(person)
    for project in orphans:
        project.members.update_or_create(user=heir, defaults={"role": Role.OWNER})
        activity.record(superuser, project, "made", f"{heir} owner, as {person} was deactivated")
    return orphans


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
    with _keeping_an_owner(project):
        member, _ = project.members.update_or_create(user=person, defaults={"role": Role(role)})
    activity.record(user, project, "made", f"{person} {role}")
    return member


@contextmanager
def _keeping_an_owner(project: Project) -> Iterator[None]:
    """A project that has no active owner to begin with can still have its members changed."""
    owners = _active_owners().filter(project=project)
    had_one = owners.exists()
    yield
    if had_one and not owners.exists():
        raise ConflictError(
            "A project needs an owner who is neither deactivated nor a program. "
            "Make somebody else one first."
        )


def _active_owners() -> QuerySet[Member]:
    return Member.objects.filter(role=Role.OWNER, user__is_active=True, user__is_program=False)
