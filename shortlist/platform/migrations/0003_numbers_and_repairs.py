"""Numbers are never given twice, and what 0.1.0 stored wrongly is mended."""

import re
import unicodedata
from typing import Any

from django.db import migrations, models

PREVIEW_CHARACTERS = 500


def count_numbers(apps: Any, schema_editor: Any) -> None:
    """The log still knows the numbers of what was deleted."""
    for project in apps.get_model("platform", "Project").objects.all():
        deleted = project.activity.filter(verb="deleted").values_list("subject", flat=True)
        for kind in ("model", "run", "experiment"):
            gone = (re.fullmatch(rf"{kind.title()} (\d{{1,9}})", subject) for subject in deleted)
            kept = getattr(project, f"{kind}s").values_list("number", flat=True)
            project.last_numbers[kind] = max(
                [0, *kept, *(int(found[1]) for found in gone if found)]
            )
        project.save(update_fields=["last_numbers"])


def find_merged_labels(apps: Any, schema_editor: Any) -> None:
    """A label that was merged during training was stored without its id."""
    aliases = apps.get_model("platform", "Alias").objects
    for model in apps.get_model("platform", "Model").objects.only("project", "labels").iterator():
        for lost in [label for label in model.labels if not label["ids"]]:
            folded = unicodedata.normalize("NFD", lost["name"]).casefold()
            key = unicodedata.normalize("NFC", folded).strip()
            pk = aliases.get(project=model.project_id, key=key).label_id
            for label in model.labels:
                label["ids"] = [pk] if label is lost else [x for x in label["ids"] if x != pk]
            model.save(update_fields=["labels"])


def drop_row_estimates(apps: Any, schema_editor: Any) -> None:
    """The estimate of how many more rows would help was not to be trusted."""
    trained = apps.get_model("platform", "Model").objects.filter(report__promise__more_rows__gt=0)
    for model in trained.only("report").iterator():
        promise = model.report["promise"]
        promise["advice"] = re.sub(r"About [\d,]+ more", "More", promise["advice"])
        promise["more_rows"] = None
        model.save(update_fields=["report"])


def cut_previews(apps: Any, schema_editor: Any) -> None:
    def cut(shown: Any) -> Any:
        if isinstance(shown, list):
            return [cut(part) for part in shown]
        return shown[:PREVIEW_CHARACTERS] if isinstance(shown, str) else shown

    for dataset in apps.get_model("platform", "Dataset").objects.only("preview").iterator(1):
        for part in {"first_lines", "first_rows"} & set(dataset.preview):
            dataset.preview[part] = cut(dataset.preview[part])
        dataset.save(update_fields=["preview"])


class Migration(migrations.Migration):
    dependencies = [("platform", "0002_accounts")]

    operations = [
        migrations.AddField("project", "last_numbers", models.JSONField(default=dict)),
        migrations.AddField("promotion", "rolled_back", models.BooleanField(default=False)),
        migrations.RunPython(count_numbers),
        migrations.RunPython(find_merged_labels),
        migrations.RunPython(drop_row_estimates),
        migrations.RunPython(cut_previews),
    ]
