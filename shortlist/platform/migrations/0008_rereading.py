"""Datasets can be read again and know their file's digest. Labels such as 1 and 1.0 are joined."""

import re
from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def join_numbers(apps: Any, schema_editor: Any) -> None:
    """Only where every label is a number. Trained models keep their own names for them."""
    for project in apps.get_model("platform", "Project").objects.all():
        in_use = list(project.labels.filter(merged_into=None))
        if not all(re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", label.name) for label in in_use):
            continue
        kept: dict[str, Any] = {}
        for label in sorted(in_use, key=lambda label: len(label.name)):
            whole = re.fullmatch(r"(-?(?:0|[1-9][0-9]*))\.0+", label.name)
            if (into := kept.setdefault(whole[1] if whole else label.name, label)) is not label:
                merged = models.Q(pk=label.pk) | models.Q(merged_into=label)
                project.labels.filter(merged).update(merged_into=into)


class Migration(migrations.Migration):
    dependencies = [("platform", "0007_themes")]

    operations = [
        migrations.AddField(
            "dataset", "digest", models.CharField(blank=True, db_default="", max_length=64)
        ),
        migrations.AddField(
            "dataset",
            "reread_from",
            models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="platform.dataset",
            ),
        ),
        migrations.RunPython(join_numbers),
    ]
