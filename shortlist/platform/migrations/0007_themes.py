"""Runs get themes, and what they say of drift no longer passes for a promise."""

import django.contrib.postgres.fields
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

REWORD_DRIFT = """
    UPDATE platform_run SET metrics = jsonb_set(metrics, '{drift,message}', to_jsonb(replace(
        replace(
            metrics #>> '{drift,message}',
            'These rows look like the training data.',
            'The texts show no sign of change. Only an audit can tell how many answers are right.'
        ),
        'The accuracy promise does not cover this run.',
        'The expected accuracy may not hold for this run.'
    )))
    WHERE metrics #>> '{drift,message}' IS NOT NULL
"""


class Migration(migrations.Migration):
    dependencies = [
        ("platform", "0006_audits_and_labellings"),
    ]

    operations = [
        migrations.CreateModel(
            name="Theme",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "words",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), size=None
                    ),
                ),
                (
                    "text_keys",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), size=None
                    ),
                ),
                ("rows", models.PositiveIntegerField()),
                ("estimated_rows", models.PositiveIntegerField()),
                (
                    "typical",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), size=None
                    ),
                ),
                (
                    "label",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="platform.label",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="themes",
                        to="platform.run",
                    ),
                ),
            ],
            options={
                "ordering": ("-estimated_rows", "id"),
            },
        ),
        migrations.CreateModel(
            name="ThemeScan",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("waiting", "Waiting"),
                            ("needs_input", "Needs Input"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=12,
                    ),
                ),
                ("error", models.TextField(blank=True)),
                ("stage", models.CharField(blank=True, max_length=200)),
                ("done", models.BigIntegerField(default=0)),
                ("total", models.BigIntegerField(default=0)),
                ("paced_since", models.DateTimeField(null=True)),
                ("paced_from", models.BigIntegerField(default=0)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("newest_none", models.BigIntegerField(null=True)),
                ("is_sampled", models.BooleanField(default=False)),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="theme_scan",
                        to="platform.run",
                    ),
                ),
            ],
            options={
                "ordering": ("-id",),
                "abstract": False,
            },
        ),
        migrations.RunSQL(REWORD_DRIFT, migrations.RunSQL.noop),
    ]
