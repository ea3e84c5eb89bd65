"""Drops what 0022 has replaced, and builds the indexes of the derived states."""

import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("platform", "0023_causes_and_checks_data"),
    ]

    operations = [
        migrations.RemoveField(
            model_name="auditrow",
            name="prediction",
        ),
        migrations.RemoveField(
            model_name="auditrow",
            name="run",
        ),
        migrations.RemoveField(
            model_name="livecheck",
            name="prediction",
        ),
        migrations.RemoveField(
            model_name="livecheck",
            name="week",
        ),
        migrations.AlterModelOptions(
            name="audit",
            options={},
        ),
        migrations.RemoveIndex(
            model_name="prediction",
            name="prediction_closed",
        ),
        migrations.RemoveField(
            model_name="audit",
            name="created_by",
        ),
        migrations.RemoveField(
            model_name="audit",
            name="done",
        ),
        migrations.RemoveField(
            model_name="audit",
            name="error",
        ),
        migrations.RemoveField(
            model_name="audit",
            name="finished_at",
        ),
        migrations.RemoveField(
            model_name="audit",
            name="paced_from",
        ),
        migrations.RemoveField(
            model_name="audit",
            name="paced_since",
        ),
        migrations.RemoveField(
            model_name="audit",
            name="stage",
        ),
        migrations.RemoveField(
            model_name="audit",
            name="started_at",
        ),
        migrations.RemoveField(
            model_name="audit",
            name="status",
        ),
        migrations.RemoveField(
            model_name="audit",
            name="total",
        ),
        migrations.RemoveField(
            model_name="prediction",
            name="needs_review",
        ),
        migrations.RemoveField(
            model_name="prediction",
            name="priority_before_clash",
        ),
        migrations.RemoveField(
            model_name="prediction",
            name="reason_before_clash",
        ),
        migrations.RemoveField(
            model_name="run",
            name="is_live",
        ),
        migrations.RemoveField(
            model_name="run",
            name="stale_chunks",
        ),
        migrations.RemoveField(
            model_name="run",
            name="student",
        ),
        migrations.RemoveField(
            model_name="run",
            name="student_note",
        ),
        migrations.RemoveField(
            model_name="run",
            name="student_state",
        ),
        migrations.RemoveField(
            model_name="week",
            name="asked_share",
        ),
        migrations.AddField(
            model_name="annotation",
            name="replaced_by",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="field",
            name="label_added_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AlterField(
            model_name="audit",
            name="created_at",
            field=models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
        ),
        migrations.AlterField(
            model_name="audit",
            name="field",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="audits",
                to="platform.field",
            ),
        ),
        migrations.AlterField(
            model_name="audit",
            name="run",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="audit",
                to="platform.run",
            ),
        ),
        migrations.AlterField(
            model_name="run",
            name="field",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="platform.field"
            ),
        ),
        migrations.AddIndex(
            model_name="annotation",
            index=models.Index(
                condition=models.Q(("replaced_by__isnull", False)),
                fields=["project", "user"],
                name="decision_replaced",
            ),
        ),
        migrations.AddIndex(
            model_name="check",
            index=models.Index(
                condition=models.Q(("is_open", True)),
                fields=["field", "was_shown"],
                name="check_open",
            ),
        ),
        migrations.AddIndex(
            model_name="check",
            index=models.Index(
                condition=models.Q(("mendable_by__isnull", False)),
                fields=["mendable_by"],
                name="check_mendable",
            ),
        ),
        migrations.AddIndex(
            model_name="prediction",
            index=models.Index(
                models.F("run"),
                models.OrderBy(
                    models.Case(
                        models.When(
                            models.Q(
                                ("clashes", True),
                                ("in_theme", True),
                                ("answer_is_outdated", True),
                                _connector="OR",
                            ),
                            then=models.Value(4.0),
                        ),
                        default=models.F("priority"),
                        output_field=models.FloatField(),
                    ),
                    descending=True,
                ),
                models.F("row"),
                condition=models.Q(
                    models.Q(
                        models.Q(("audit_overrules", True), ("model_reason", "")),
                        models.Q(
                            models.Q(("model_reason", ""), _negated=True),
                            ("audit_overrules", False),
                        ),
                        ("clashes", True),
                        ("in_theme", True),
                        ("answer_is_outdated", True),
                        _connector="OR",
                    ),
                    models.Q(
                        models.Q(("annotation__isnull", False), ("answer_is_outdated", False)),
                        ("bulk_accept__isnull", False),
                        _connector="OR",
                        _negated=True,
                    ),
                    models.Q(("llm_gain__isnull", False), _negated=True),
                ),
                name="prediction_queue",
            ),
        ),
        migrations.AddIndex(
            model_name="prediction",
            index=models.Index(
                condition=models.Q(
                    models.Q(("audit_overrules", True), ("model_reason", "")),
                    models.Q(
                        models.Q(("model_reason", ""), _negated=True), ("audit_overrules", False)
                    ),
                    ("clashes", True),
                    ("in_theme", True),
                    ("answer_is_outdated", True),
                    _connector="OR",
                ),
                fields=["run", "row"],
                name="prediction_unsure",
            ),
        ),
        migrations.AddIndex(
            model_name="prediction",
            index=models.Index(
                condition=models.Q(
                    models.Q(("annotation__isnull", False), ("answer_is_outdated", False)),
                    ("bulk_accept__isnull", False),
                    ("clashes", True),
                    ("in_theme", True),
                    ("answer_is_outdated", True),
                    _connector="OR",
                ),
                fields=["run", "row"],
                name="prediction_touched",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("leader", None)),
                fields=("project", "number"),
                name="run_number",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("kind", "live")), fields=("model",), name="live_run"
            ),
        ),
        migrations.AddConstraint(
            model_name="week",
            constraint=models.UniqueConstraint(fields=("run", "start"), name="one_week_a_run"),
        ),
        migrations.DeleteModel(
            name="AuditRow",
        ),
        migrations.DeleteModel(
            name="LiveCheck",
        ),
    ]
