"""Django's command, made a reset like any other: it is recorded, and ends the user's tokens."""

import getpass
from typing import Any

from django.conf import settings
from django.contrib.auth.management.commands import changepassword
from django.core.management import CommandError

from shortlist.platform.models import User
from shortlist.platform.projects import passwords


class Command(changepassword.Command):
    def handle(self, *args: Any, **options: Any) -> str | None:
        if not settings.PASSWORDS:
            raise CommandError("Passwords are turned off. Use `shortlist user sign-in NAME`.")
        name = options["username"] or getpass.getuser()
        if (person := User.objects.named(name)) is None:
            raise CommandError(f"Nobody is called {name}.")
        said = super().handle(*args, **options | {"username": person.username})
        passwords.record_reset_by_operator(person)
        return said
