"""Adds a run's kind, a column for each cause of review, and one table of checks."""

import django.contrib.postgres.fields
from django.db import migrations, models
from django.db.models import CASCADE, DO_NOTHING, RESTRICT


def flag(default: bool = False) -> "models.BooleanField[bool, bool]":
    return models.BooleanField(db_default=default, default=default)


class Migration(migrations.Migration):
    dependencies = [("platform", "0021_keeping_data")]

    operations = [
        migrations.RemoveConstraint("run", "run_number"),
        migrations.RemoveConstraint("run", "live_run"),
        migrations.RemoveConstraint("week", "one_week_a_run"),
        migrations.RemoveIndex("prediction", "prediction_queue"),
        migrations.RemoveIndex("prediction", "prediction_unsure"),
        migrations.RenameField("prediction", "review_reason", "model_reason"),
        migrations.AddField("prediction", "audit_overrules", flag()),
        migrations.AddField("prediction", "in_theme", flag()),
        migrations.AddField("prediction", "clashes", flag()),
        migrations.AddField("prediction", "answer_is_outdated", flag()),
        migrations.AddField(
            "run",
            "kind",
            models.CharField(
                choices=[("batch", "Batch"), ("labelling", "Labelling"), ("live", "Live")],
                default="batch",
                max_length=9,
            ),
        ),
        migrations.AddField(
            "run", "field", models.ForeignKey("platform.field", CASCADE, "+", null=True)
        ),
        migrations.AddField("run", "guessed_labels", models.JSONField(db_default=[], default=list)),
        migrations.AddField("run", "moved_to", models.IntegerField(null=True)),
        migrations.AlterField(
            "run", "model", models.ForeignKey("platform.model", RESTRICT, "runs", null=True)
        ),
        migrations.AlterField("run", "number", models.PositiveIntegerField(null=True)),
        migrations.AddField("labelling", "target_accuracy", models.FloatField(default=0.95)),
        migrations.AddField("labelling", "llm_name", models.CharField(blank=True, max_length=255)),
        migrations.AddField(
            "audit", "field", models.ForeignKey("platform.field", CASCADE, "audits", null=True)
        ),
        migrations.AddField(
            "audit",
            "fingerprint",
            django.contrib.postgres.fields.ArrayField(models.IntegerField(), default=list),
        ),
        migrations.AddField("audit", "attempt", models.PositiveIntegerField(null=True)),
        migrations.AddField("week", "attempt", models.PositiveIntegerField(default=0)),
        migrations.AddField("week", "risk", models.FloatField(default=0.1), preserve_default=False),
        migrations.AlterField(
            "livecheck",
            "week",
            models.ForeignKey("platform.week", CASCADE, "+", db_constraint=False),
        ),
        migrations.CreateModel(
            "Check",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "field",
                    models.ForeignKey("platform.field", CASCADE, "checks", db_constraint=False),
                ),
                ("audit", models.ForeignKey("platform.audit", CASCADE, "checks", null=True)),
                (
                    "week",
                    models.ForeignKey(
                        "platform.week", CASCADE, "checks", null=True, db_constraint=False
                    ),
                ),
                (
                    "prediction",
                    models.ForeignKey(
                        "platform.prediction", DO_NOTHING, "checks", db_constraint=False
                    ),
                ),
                ("day", models.DateField(null=True)),
                ("was_accepted", flag(True)),
                ("was_shown", flag()),
                ("was_skipped", flag()),
                ("is_open", flag(True)),
                ("answer", models.BigIntegerField(null=True)),
                ("is_right", models.BooleanField(null=True)),
                ("mistake", models.JSONField(null=True)),
                ("is_forgiven", flag()),
                ("mendable_by", models.BigIntegerField(null=True)),
                ("left_before", models.PositiveIntegerField(null=True)),
            ],
        ),
    ]
