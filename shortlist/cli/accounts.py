"""Users and API tokens from the command line, and the first administrator."""

import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from shortlist.cli.database import django_ready, has_pending_migrations
from shortlist.home import home

ADMIN = "admin"


def admin_password_file() -> Path:
    return home() / "admin-password"


def ensure_admin() -> str | None:
    """Create `admin` on the first start. Returns its generated password until that is changed."""
    from shortlist.platform.models import User

    path = admin_password_file()
    admin = User.objects.named(ADMIN)
    if admin is None and not User.objects.filter(is_superuser=True).exists():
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
    from django.contrib.auth.password_validation import validate_password
    from django.core.exceptions import ValidationError

    chosen = ""
    if password_stdin:
        chosen = sys.stdin.readline().rstrip("\r\n")
    elif sys.stdin.isatty():
        chosen = click.prompt("Password", hide_input=True, confirmation_prompt=True)
    password = chosen or _generate_password()
    with _tables_ready():
        from shortlist.platform.errors import InputError
        from shortlist.platform.models import User
        from shortlist.platform.projects.accounts import add_user

        account = User(username=name, is_staff=admin, is_superuser=admin)
        account.set_password(password)
        try:
            validate_password(password, account)
            add_user(account)
        except ValidationError as error:
            raise click.ClickException(f"Cannot add {name}. {' '.join(error.messages)}") from error
        except InputError as error:
            raise click.ClickException(f"Cannot add {name}. {error}") from error
    click.echo(f"Added {name}" if chosen else f"Added {name} with the password {password}")


@click.command()
@click.argument("name")
def token(name: str) -> None:
    """Print a new API token for a user, and nothing else."""
    with _tables_ready():
        from shortlist.platform.models import User
        from shortlist.platform.projects.accounts import create_token

        account = User.objects.named(name)
        if account is None or not account.is_active:
            raise click.ClickException(
                f"There is no active user {name}. Add one with `shortlist user add {name}`."
            )
        _, secret = create_token(account, "command line")
    click.echo(secret)
