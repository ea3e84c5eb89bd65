"""Users and API tokens from the command line, and the first administrator."""

import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from shortlist.cli.database import django_ready, has_pending_migrations
from shortlist.home import home, local_url

if TYPE_CHECKING:
    from shortlist.platform.models import User

ADMIN = "admin"


def admin_password_file() -> Path:
    return home() / "admin-password"


def ensure_admin() -> str | None:
    """Create `admin` on the first start. Returns its generated password until that is changed."""
    from django.conf import settings

    from shortlist.platform.models import User

    path = admin_password_file()
    admin = User.objects.named(ADMIN)
    is_first = admin is None and not User.objects.filter(is_superuser=True).exists()
    if not settings.PASSWORDS:
        if is_first:
            User.objects.create_superuser(ADMIN)
        return None
    if is_first:
        # Written first, so that a start that is killed here leaves no account without a key.
        password = _generate_password()
        path.touch(mode=0o600)
        path.write_text(f"{password}\n")
        User.objects.create_superuser(ADMIN, password=password)
        return password
    if admin and path.exists() and admin.check_password(password := path.read_text().strip()):
        return password
    path.unlink(missing_ok=True)
    return None


def _generate_password() -> str:
    return secrets.token_hex(12)  # No punctuation, so that a double click selects it all.


@contextmanager
def _tables_ready() -> Iterator[None]:
    with django_ready():
        if has_pending_migrations():
            raise click.ClickException(
                f"The database is not set up (data folder: {home()}). "
                "Run `shortlist up` or `shortlist manage migrate` first."
            )
        yield


@click.group()
def user() -> None:
    """Manage users."""


@user.command()
@click.argument("name")
@click.option("--admin", is_flag=True, help="Let the user see every project and manage users.")
@click.option("--password-stdin", is_flag=True, help="Read the password from standard input.")
def add(name: str, admin: bool, password_stdin: bool) -> None:
    """Add a user. Without a terminal, a password is generated and printed."""
    from django.conf import settings
    from django.contrib.auth.password_validation import validate_password
    from django.core.exceptions import ValidationError

    chosen = ""
    if password_stdin and not settings.PASSWORDS:
        raise click.ClickException("Passwords are turned off, so leave out --password-stdin.")
    if password_stdin:
        chosen = sys.stdin.readline().rstrip("\r\n")
    elif sys.stdin.isatty() and settings.PASSWORDS:
        chosen = click.prompt("Password", hide_input=True, confirmation_prompt=True)
    password = chosen or _generate_password()
    with _tables_ready():
        from shortlist.platform.errors import InputError
        from shortlist.platform.models import User
        from shortlist.platform.projects.accounts import add_user

        account = User(username=name, is_staff=admin, is_superuser=admin)
        account.set_password(password if settings.PASSWORDS else None)
        try:
            validate_password(password, account)
            add_user(account)
        except ValidationError as error:
            raise click.ClickException(f"Cannot add {name}. {' '.join(error.messages)}") from error
        except InputError as error:
            raise click.ClickException(f"Cannot add {name}. {error}") from error
    if not settings.PASSWORDS:
        click.echo(f"Added {name} without a password. Make their link on the People page.")
    else:
        click.echo(f"Added {name}" if chosen else f"Added {name} with the password {password}")


@user.command("sign-in")
@click.argument("name")
def sign_in(name: str) -> None:
    """Print a link that signs a user in once, without a password or single sign-on."""
    with _tables_ready():
        from django.conf import settings

        from shortlist.platform.projects.operator_links import make_link

        click.echo((settings.PUBLIC_URL or local_url()) + make_link(_active_user(name)))


@click.command()
@click.argument("name")
@click.option("--project", type=int, metavar="ID", help="The only project that it reaches.")
@click.option(
    "--scope",
    type=click.Choice(["all", "classify"]),
    default="all",
    help="With classify, it can only classify and send feedback.",
)
@click.option(
    "--days",
    type=click.IntRange(1, 36500),
    help="It ends for good after so many days.  [default: after a year, unless it is renewed]",
)
@click.option(
    "--role",
    type=click.Choice(["viewer", "reviewer", "editor", "owner"]),
    help="It belongs to a program with this role in --project, and outlasts the user's leaving.",
)
@click.option("--for", "purpose", metavar="TEXT", help="The name of the token, and of its program.")
def token(
    name: str,
    project: int | None,
    scope: str,
    days: int | None,
    role: str | None,
    purpose: str | None,
) -> None:
    """Print a new API token for a user, and nothing else."""
    if role and not (project and purpose):
        raise click.UsageError("With --role, also give --project, and --for to name the program.")
    with _tables_ready():
        from django.core.exceptions import PermissionDenied

        from shortlist.platform.errors import InputError
        from shortlist.platform.models import Project
        from shortlist.platform.projects.access import visible
        from shortlist.platform.projects.accounts import create_token, in_days

        account, purpose = _active_user(name), (purpose or "command line")[:200]
        only = None if project is None else visible(account, Project).filter(pk=project).first()
        if project is not None and only is None:
            raise click.ClickException(f"{account} has no project with the id {project}.")
        try:
            _, secret = create_token(account, purpose, only, scope, in_days(days), role or "")
        except (InputError, PermissionDenied) as refusal:
            raise click.ClickException(str(refusal)) from refusal
    click.echo(secret)


def _active_user(name: str) -> "User":
    from shortlist.platform.models import User

    account = User.objects.named(name)
    if account is None or not account.is_active:
        raise click.ClickException(
            f"There is no active user {name}. Add one with `shortlist user add {name}`."
        )
    return account
