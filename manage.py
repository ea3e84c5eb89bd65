#!/usr/bin/env python
"""Django's commands. An installed Shortlist offers them as `shortlist manage`."""

import os

from django.core.management import execute_from_command_line

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shortlist.settings")
    execute_from_command_line()
