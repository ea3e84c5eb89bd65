import django.db.models.deletion
import django.db.models.functions.datetime
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("platform", "0011_clashes"),
    ]

    operations = [
        migrations.CreateModel(
            name="LiveCheck",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                ("answer", models.BigIntegerField(null=True)),
                ("is_right", models.BooleanField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="LiveRow",
            fields=[
                (
                    "row",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="live",
                        serialize=False,
                        to="platform.row",
                    ),
                ),
                ("key", models.UUIDField(null=True)),
                ("created_at", models.DateTimeField()),
                ("is_expired", models.BooleanField(db_default=False, default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("broken", "Broken"),
                            ("shifted", "Shifted"),
                            ("proposed", "Proposed"),
                            ("not_proposed", "Not Proposed"),
                        ],
                        max_length=12,
                    ),
                ),
                ("message", models.TextField()),
                ("is_over", models.BooleanField(default=False)),
                ("is_dismissed", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ("-id",),
            },
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                ("label", models.BigIntegerField(default=0)),
                ("rows", models.BigIntegerField(default=0)),
                ("accepted", models.BigIntegerField(default=0)),
                ("labelled", models.BigIntegerField(default=0)),
                ("is_folded", models.BooleanField(db_default=False, default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Watch",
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
                ("looked_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("seen_decision", models.BigIntegerField(default=0)),
            ],
            options={
                "ordering": ("-id",),
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Week",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("model_number", models.PositiveIntegerField()),
                ("start", models.DateField()),
                ("target", models.FloatField()),
                ("asked_share", models.FloatField()),
                ("share", models.FloatField()),
                ("last_answered", models.BigIntegerField(default=0)),
                ("is_broken", models.BooleanField(default=False)),
            ],
            options={
                "ordering": ("-start", "-id"),
            },
        ),
        migrations.RemoveConstraint(
            model_name="run",
            name="run_number",
        ),
        migrations.RemoveIndex(
            model_name="annotation",
            name="decision_text",
        ),
        migrations.RemoveIndex(
            model_name="annotation",
            name="decision_user",
        ),
        migrations.AddField(
            model_name="dataset",
            name="is_live",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="project",
            name="audit_share",
            field=models.FloatField(db_default=0.05, default=0.05),
        ),
        migrations.AddField(
            model_name="project",
            name="keeps_labelled",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="project",
            name="keeps_live",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="project",
            name="live_days",
            field=models.PositiveIntegerField(db_default=30, default=30),
        ),
        migrations.AddField(
            model_name="project",
            name="retrain_after",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="project",
            name="retrains_as",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="is_live",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="theme",
            name="found_at",
            field=models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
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
                ],
                max_length=10,
            ),
        ),
        migrations.AddIndex(
            model_name="annotation",
            index=models.Index(
                condition=models.Q(("source__in", ["queue", "audit", "correction", "feedback"])),
                fields=["field", "text_key"],
                name="decision_text",
            ),
        ),
        migrations.AddIndex(
            model_name="annotation",
            index=models.Index(
                condition=models.Q(("source__in", ["queue", "audit", "correction", "feedback"])),
                fields=["field", "user", "id"],
                name="decision_user",
            ),
        ),
        migrations.AddIndex(
            model_name="prediction",
            index=models.Index(
                condition=models.Q(("llm_call__isnull", False)),
                fields=["llm_call"],
                name="prediction_call",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_live", False), ("leader", None)),
                fields=("project", "number"),
                name="run_number",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_live", True)), fields=("model",), name="live_run"
            ),
        ),
        migrations.AddField(
            model_name="livecheck",
            name="prediction",
            field=models.OneToOneField(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="live_check",
                to="platform.prediction",
            ),
        ),
        migrations.AddField(
            model_name="liverow",
            name="project",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="live_rows",
                to="platform.project",
            ),
        ),
        migrations.AddField(
            model_name="notice",
            name="comparison",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="platform.comparison",
            ),
        ),
        migrations.AddField(
            model_name="notice",
            name="model",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="platform.model"
            ),
        ),
        migrations.AddField(
            model_name="notice",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="notices",
                to="platform.project",
            ),
        ),
        migrations.AddField(
            model_name="tally",
            name="field",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="tallies",
                to="platform.field",
            ),
        ),
        migrations.AddField(
            model_name="watch",
            name="candidate",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="platform.model",
            ),
        ),
        migrations.AddField(
            model_name="watch",
            name="comparison",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="platform.comparison",
            ),
        ),
        migrations.AddField(
            model_name="watch",
            name="created_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="watch",
            name="project",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="watch",
                to="platform.project",
            ),
        ),
        migrations.AddField(
            model_name="week",
            name="field",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="weeks",
                to="platform.field",
            ),
        ),
        migrations.AddField(
            model_name="week",
            name="run",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="weeks",
                to="platform.run",
            ),
        ),
        migrations.AddField(
            model_name="notice",
            name="week",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="notice",
                to="platform.week",
            ),
        ),
        migrations.AddField(
            model_name="livecheck",
            name="week",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="checks",
                to="platform.week",
            ),
        ),
        migrations.AddIndex(
            model_name="liverow",
            index=models.Index(fields=["project", "is_expired", "created_at"], name="live_row_age"),
        ),
        migrations.AddConstraint(
            model_name="liverow",
            constraint=models.UniqueConstraint(fields=("key", "project"), name="one_row_an_id"),
        ),
        migrations.AddIndex(
            model_name="tally",
            index=models.Index(
                condition=models.Q(("is_folded", False)), fields=["field"], name="tally_unfolded"
            ),
        ),
        migrations.AddConstraint(
            model_name="tally",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_folded", True)),
                fields=("field", "day", "label"),
                name="folded_once",
            ),
        ),
        migrations.AddConstraint(
            model_name="week",
            constraint=models.UniqueConstraint(
                fields=("run", "start", "asked_share"), name="one_week_a_run"
            ),
        ),
        migrations.AddIndex(
            model_name="livecheck",
            index=models.Index(
                condition=models.Q(("answer", None)), fields=["-week", "id"], name="live_check_open"
            ),
        ),
    ]
