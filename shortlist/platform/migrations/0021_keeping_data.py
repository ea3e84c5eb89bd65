"""Fills in what 0020 added, and takes the texts out of prompts that no page shows."""

from hashlib import blake2b
from typing import Any

from django.db import migrations

FILL_IN = """
    UPDATE platform_model m SET field_name = f.name FROM platform_field f WHERE f.id = m.field_id;

    UPDATE platform_model m SET learnt_at = (
        SELECT coalesce(whole.finished_at, now()) FROM platform_model first
        JOIN platform_model whole ON whole.id = coalesce(first.leader_id, first.id)
        WHERE first.file = m.file AND first.field_id = m.field_id ORDER BY first.id LIMIT 1
    ) WHERE m.file <> '';

    UPDATE platform_liverow l SET field_id = m.field_id
    FROM platform_run r JOIN platform_model m ON m.id = r.model_id
    JOIN platform_prediction p ON p.run_id = r.id
    WHERE r.is_live AND r.leader_id IS NULL AND p.row_id = l.row_id;

    -- A project that has never had a live row, nor a setting for them, is as good as new.
    UPDATE platform_project SET keeps_labelled = true
    WHERE id NOT IN (SELECT project_id FROM platform_watch);

    UPDATE platform_llmcall c SET prompt = '(not kept)', reply = '(not kept)', examples = '[]'
    WHERE prompt <> '(erased)'
        AND NOT EXISTS (SELECT FROM platform_prediction WHERE llm_call_id = c.id)
        AND NOT EXISTS (SELECT FROM platform_cellprediction WHERE call_id = c.id)
        AND NOT EXISTS (SELECT FROM platform_vote WHERE call_id = c.id);
"""


def key_of(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "big", signed=True)


def tie_labels_of_empty_texts_to_their_rows(apps: Any, _: Any) -> None:
    """Runs that have such an answer already keep it."""
    annotations = apps.get_model("platform", "Annotation").objects
    said = annotations.filter(text_key=key_of("")).exclude(source__in=["file", "llm"])
    for each in said:
        if each.label_id or each.tags:
            annotations.filter(pk=each.pk).update(text_key=key_of(f"\0{each.row_id}"))


def complete_the_records_of_erasures(apps: Any, _: Any) -> None:
    for erasure in apps.get_model("platform", "Erasure").objects.exclude(touched={}):
        models = [each | {"lost_labels": []} for each in erasure.touched["models"]]
        added: dict[str, Any] = {
            "expired_rows": 0,
            "answers": None,
            "unsearched": [],
            "programs": "",
        }
        erasure.touched |= added | {"models": models}
        erasure.save(update_fields=["touched"])


class Migration(migrations.Migration):
    dependencies = [("platform", "0020_keeping")]

    operations = [
        migrations.RunSQL(FILL_IN),
        migrations.RunPython(tie_labels_of_empty_texts_to_their_rows),
        migrations.RunPython(complete_the_records_of_erasures),
    ]
