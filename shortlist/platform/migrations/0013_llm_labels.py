import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("platform", "0012_live_rows"),
    ]

    operations = [
        migrations.AddField(
            model_name="llmcall",
            name="chances",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="rationed",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="stale_chunks",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.IntegerField(), db_default=[], default=list, size=None
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="student",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="platform.model",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="student_note",
            field=models.TextField(blank=True, db_default=""),
        ),
        migrations.AddField(
            model_name="run",
            name="student_state",
            field=models.CharField(
                blank=True,
                choices=[
                    ("learning", "Learning"),
                    ("took_over", "Took Over"),
                    ("not_used", "Not Used"),
                ],
                db_default="",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="model",
            name="unasked_errors",
            field=models.FloatField(null=True),
        ),
        migrations.AlterField(
            model_name="annotation",
            name="source",
            field=models.CharField(
                choices=[
                    ("file", "file"),
                    ("queue", "review"),
                    ("audit", "audit"),
                    ("correction", "correction"),
                    ("feedback", "feedback"),
                    ("llm", "model-labelled"),
                ],
                max_length=10,
            ),
        ),
        migrations.AddIndex(
            model_name="annotation",
            index=models.Index(
                condition=models.Q(("source", "llm")),
                fields=["field", "text_key"],
                name="llm_label_text",
            ),
        ),
        migrations.RunSQL(
            """
            UPDATE platform_run r SET rationed = true WHERE max_llm_calls IS NOT NULL AND EXISTS (
                SELECT FROM platform_prediction p
                WHERE p.run_id = r.id AND p.needs_review AND p.review_reason = 'llm_budget'
            )
            """,
            migrations.RunSQL.noop,
        ),
    ]
