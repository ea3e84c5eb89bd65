"""The `shortlist` command. Its modules import Django late, because settings are read only once."""

import os
from typing import Any

import click
from django.core.exceptions import ImproperlyConfigured

from shortlist.cli.accounts import token, user
from shortlist.cli.backups import backup, restore
from shortlist.cli.classify import classify
from shortlist.cli.database import manage
from shortlist.cli.launch import web, worker
from shortlist.cli.up import up
from shortlist.local import StartError


class Commands(click.Group):
    """Reports what an operator can put right as a message, without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (StartError, ImproperlyConfigured, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(
    cls=Commands,
    commands=[up, classify, web, worker, user, token, manage, backup, restore],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="shortlist")
def main() -> None:
    """Turn labelled texts into a classifier that a team can trust.

    SHORTLIST_HOME is the data folder. DATABASE_URL, REDIS_URL and OLLAMA_HOST each replace a
    private server with your own.
    """
    os.environ["DJANGO_SETTINGS_MODULE"] = "shortlist.settings"
