"""Rows' labels, reviews and corrections become annotations, and a model gets several datasets.

Reviews keep their ids. Runs that exist keep showing the reviews that they showed.
"""

from typing import Any

from django.conf import settings
from django.db import migrations, models
from django.db.models import CASCADE, DO_NOTHING, RESTRICT, SET_NULL, Q

BY_PEOPLE = Q(source__in=["queue", "audit", "correction"])

MOVE = """
SET CONSTRAINTS ALL IMMEDIATE;

INSERT INTO platform_field (project_id, name) SELECT id, 'label' FROM platform_project ORDER BY id;

INSERT INTO platform_modeldataset (model_id, dataset_id)
SELECT id, dataset_id FROM platform_model ORDER BY id;

UPDATE platform_doubt d SET held_out = true
FROM platform_row r, platform_model m, platform_textrole t
WHERE r.id = d.row_id AND m.id = d.model_id AND t.held_out
AND (t.project_id, t.text_key) = (m.project_id, r.text_key);

-- What one person accepted in one run within a minute was one bulk accept.
CREATE TEMPORARY TABLE accepted ON COMMIT DROP AS
SELECT DISTINCT ON (p.id)
    p.id, p.run_id, a.user_id, date_trunc('minute', a.created_at) AS created_at
FROM platform_annotation a JOIN platform_prediction p ON p.id = a.prediction_id
WHERE a.source = 'bulk' AND a.undone_at IS NULL ORDER BY p.id, a.id DESC;

INSERT INTO platform_bulkaccept (run_id, user_id, created_at, rows)
SELECT run_id, user_id, created_at, count(*) FROM accepted GROUP BY 1, 2, 3 ORDER BY 3;

UPDATE platform_prediction p SET bulk_accept_id = b.id
FROM accepted a JOIN platform_bulkaccept b ON (b.run_id, b.created_at) = (a.run_id, a.created_at)
WHERE p.id = a.id AND b.user_id IS NOT DISTINCT FROM a.user_id;

UPDATE platform_prediction p SET annotation_id = NULL
FROM platform_annotation a WHERE a.id = p.annotation_id AND a.source = 'bulk';

DELETE FROM platform_annotation WHERE source = 'bulk';

UPDATE platform_annotation a SET text_key = r.text_key, field_id = f.id
FROM platform_row r, platform_field f WHERE r.id = a.row_id AND f.project_id = a.project_id;

INSERT INTO platform_annotation
    (project_id, field_id, text_key, row_id, label_id, source, user_id, created_at)
SELECT d.project_id, f.id, r.text_key, r.id, r.label_id, 'file', d.created_by_id, d.created_at
FROM platform_row r
JOIN platform_dataset d ON d.id = r.dataset_id JOIN platform_field f ON f.project_id = d.project_id
WHERE r.label_id IS NOT NULL ORDER BY r.id;
"""


def key() -> tuple[str, Any]:
    return "id", models.BigAutoField(
        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
    )


def unchecked(to: str, on_delete: Any = DO_NOTHING, **options: Any) -> Any:
    usual: dict[str, Any] = {"related_name": "+", "db_index": False, "db_constraint": False}
    return models.ForeignKey(to, on_delete, **(usual | options))


class Migration(migrations.Migration):
    dependencies = [("platform", "0003_numbers_and_repairs")]

    operations = [
        migrations.CreateModel(
            "Field",
            [
                key(),
                ("project", models.ForeignKey("platform.project", CASCADE, related_name="fields")),
                ("name", models.CharField(max_length=200, default="label")),
            ],
            {"ordering": ("id",)},
        ),
        migrations.CreateModel(
            "BulkAccept",
            [
                key(),
                ("run", models.ForeignKey("platform.run", CASCADE, related_name="bulk_accepts")),
                ("rows", models.PositiveIntegerField()),
                (
                    "user",
                    models.ForeignKey(
                        settings.AUTH_USER_MODEL, SET_NULL, null=True, related_name="+"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            {"ordering": ("-id",)},
        ),
        migrations.CreateModel(
            "ModelDataset",
            [
                key(),
                ("model", models.ForeignKey("platform.model", CASCADE, related_name="+")),
                ("dataset", models.ForeignKey("platform.dataset", RESTRICT, related_name="+")),
            ],
            {
                "constraints": [
                    models.UniqueConstraint(fields=("model", "dataset"), name="dataset_once")
                ]
            },
        ),
        migrations.RenameModel("Suggestion", "Doubt"),
        migrations.AlterField(
            "doubt", "model", models.ForeignKey("platform.model", CASCADE, related_name="doubts")
        ),
        migrations.AddField("doubt", "held_out", models.BooleanField(default=False)),
        migrations.RemoveIndex("prediction", "prediction_queue"),
        migrations.RemoveIndex("prediction", "prediction_reviewed"),
        migrations.RenameModel("Review", "Annotation"),
        migrations.RenameField("prediction", "review", "annotation"),
        migrations.AddField(
            "prediction", "bulk_accept", unchecked("platform.bulkaccept", null=True)
        ),
        migrations.RenameField("annotation", "origin", "source"),
        migrations.RemoveField("annotation", "label_name"),
        migrations.AddField("annotation", "text_key", models.BigIntegerField(null=True)),
        migrations.AddField("annotation", "field", unchecked("platform.field", null=True)),
        migrations.AlterField(
            "annotation", "project", unchecked("platform.project", related_name="annotations")
        ),
        migrations.AlterField(
            "annotation",
            "row",
            unchecked("platform.row", related_name="annotations", db_index=True),
        ),
        migrations.AlterField(
            "annotation", "label", unchecked("platform.label", null=True, db_index=True)
        ),
        migrations.AlterField(
            "annotation", "prediction", unchecked("platform.prediction", null=True)
        ),
        migrations.AlterField(
            "annotation", "user", unchecked(settings.AUTH_USER_MODEL, SET_NULL, null=True)
        ),
        migrations.RunSQL([MOVE]),
        migrations.AlterField("annotation", "text_key", models.BigIntegerField()),
        migrations.AlterField(
            "annotation", "field", unchecked("platform.field", related_name="annotations")
        ),
        migrations.AlterField(
            "annotation",
            "source",
            models.CharField(
                max_length=10,
                choices=[
                    ("file", "file"),
                    ("queue", "review"),
                    ("audit", "audit"),
                    ("correction", "correction"),
                ],
            ),
        ),
        migrations.AddIndex(
            "annotation",
            models.Index(fields=["field", "text_key"], condition=BY_PEOPLE, name="decision_text"),
        ),
        migrations.AddIndex(
            "annotation",
            models.Index(fields=["field", "user", "id"], condition=BY_PEOPLE, name="decision_user"),
        ),
        migrations.AddIndex(
            "prediction",
            models.Index(
                fields=["run", "-priority", "row"],
                condition=Q(needs_review=True)
                & Q(annotation__isnull=True, bulk_accept__isnull=True, llm_gain__isnull=True),
                name="prediction_queue",
            ),
        ),
        migrations.AddIndex(
            "prediction",
            models.Index(
                fields=["run", "row"],
                condition=Q(annotation__isnull=False) | Q(bulk_accept__isnull=False),
                name="prediction_closed",
            ),
        ),
        migrations.RemoveField("row", "label"),
        migrations.AlterField("row", "text_key", models.BigIntegerField(db_index=True)),
        migrations.AddField("row", "group", models.TextField(blank=True, db_default="")),
        migrations.AddField("row", "date", models.DateTimeField(null=True)),
        migrations.DeleteModel("TextRole"),
        migrations.RemoveField("model", "dataset"),
        migrations.AddField(
            "model",
            "datasets",
            models.ManyToManyField(
                "platform.dataset", through="platform.ModelDataset", related_name="models"
            ),
        ),
        migrations.AlterField("model", "with_reviews", models.BooleanField(default=True)),
    ]
