"""Slow libraries load when first used, or every start would wait for them."""

import os
import subprocess
import sys


def test_the_command_and_the_site_start_without_them():
    script = "import django, sys, shortlist.cli; django.setup(); import shortlist.urls"
    output = subprocess.check_output(
        [sys.executable, "-c", f"{script}; print(*sys.modules)"],
        env=os.environ | {"DJANGO_SETTINGS_MODULE": "shortlist.settings"},
        text=True,
    )

    assert not {"matplotlib", "scipy.special", "sklearn", "duckdb", "onnx"} & set(output.split())
