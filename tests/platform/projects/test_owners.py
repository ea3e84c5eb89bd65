"""A project keeps an owner who can act for it."""

import pytest

from shortlist.platform.errors import ConflictError
from shortlist.platform.models import User
from shortlist.platform.projects import members, projects
from tests.web.test_admin import take_away
from tests.web.visits import signed_in_as, url


def owners(project):
    return {member.user for member in project.members.filter(role="owner", user__is_active=True)}


@pytest.mark.parametrize("other", ["deactivated", "program"])
def test_the_last_active_owner_neither_leaves_nor_steps_down(team, owner, project, other):
    if other == "program":
        members.add_program(owner, project, "helpdesk", "owner")
    else:
        members.set_member(owner, project, "editor", "owner")
        User.objects.filter(username="editor").update(is_active=False)
    for leave in (
        lambda member: members.remove_member(owner, member),
        lambda member: members.change_role(owner, member, "viewer"),
        lambda member: members.set_member(owner, project, member.user.username, "viewer"),
    ):
        with pytest.raises(ConflictError, match="needs an owner"):
            leave(project.members.get(user=owner))
        assert owner in owners(project)
    assert other.capitalize() in signed_in_as(owner).get(url("members", project)).text
    members.set_member(owner, project, "viewer", "owner")
    members.remove_member(owner, project.members.get(user=owner))
    assert team["viewer"] in owners(project)


def test_a_project_whose_owners_are_all_deactivated_can_still_be_left(team, owner, project):
    User.objects.filter(pk=owner.pk).update(is_active=False)
    members.remove_member(team["viewer"], team["viewer"].memberships.get())
    assert not team["viewer"].memberships.exists()


def test_whoever_deactivates_the_last_owner_becomes_one(team, owner, project):
    shared = projects.create_project(owner, "Shared")
    members.set_member(owner, shared, "editor", "owner")
    root, heir = (User.objects.create_superuser(name, password="x") for name in ("root", "heir"))
    client = signed_in_as(root)
    assert "owner of “Tickets”," in client.get(url("admin:platform_user_change", owner)).text
    client.post(url("admin:platform_user_change", owner), {"username": "owner"})
    assert (owners(project), owners(shared)) == ({root}, {team["editor"]})
    assert str(project.activity.first()) == "root made root owner, as owner was deactivated"
    take_away("is_active", client, root)
    assert owners(project) == {heir}
