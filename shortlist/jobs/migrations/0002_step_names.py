"""Jobs name their step, where they held the import path of its function."""

from typing import Any

from django.db import migrations

NAMES = {
    "import_file": "import",
    "find_llm": "find-llm",
    "fit": "fit",
    "certify": "certify",
    "classify_rows": "classify",
    "ration": "ration",
    "ask_llm": "ask-llm",
    "store_metrics": "measure",
    "find_llms": "find-llms",
    "make_split": "split",
    "fit_auto": "fit-cell",
    "choose": "choose",
    "answer_questions": "answer",
    "score_cell": "score",
    "download": "pull",
    "deliver": "deliver",
}


def name_steps(apps: Any, schema_editor: Any) -> None:
    for function, name in NAMES.items():
        apps.get_model("jobs", "Job").objects.filter(step__endswith=f".{function}").update(
            step=name
        )


class Migration(migrations.Migration):
    dependencies = [("jobs", "0001_initial")]

    operations = [
        migrations.RenameField("job", "function", "step"),
        migrations.RemoveField("job", "rescue"),
        migrations.RunPython(name_steps),
    ]
