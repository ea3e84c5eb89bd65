"""A project has several fields, and a field may take several labels. What exists is in its one."""

from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import migrations, models
from django.db.models import CASCADE, Q

IN_A_FIELD = {"label": "labels", "alias": "aliases", "model": "+", "experiment": "experiments"}
PLACE = """
UPDATE platform_{table} t SET field_id = f.id FROM platform_field f WHERE f.project_id = t.project_id;
SET CONSTRAINTS ALL IMMEDIATE;
"""
COUNT = """
UPDATE platform_dataset d SET field_counts = jsonb_build_object(f.id::text, d.labelled_count)
FROM platform_field f WHERE f.project_id = d.project_id AND d.labelled_count > 0;
SET CONSTRAINTS ALL IMMEDIATE;
"""
# After its first label column, so that a file with that column among others finds it.
NAME = """
UPDATE platform_field f SET name = named.name, former_names = ARRAY['label']
FROM (
    SELECT DISTINCT ON (project_id) project_id, left(preview #>> '{options,label_column}', 200) AS name
    FROM platform_dataset WHERE labelled_count > 0 ORDER BY project_id, id
) named
WHERE named.project_id = f.project_id AND named.name !~ '^(|label|[0-9]+|.*_label)$';
SET CONSTRAINTS ALL IMMEDIATE;
"""


def field_key(table: str, **options: Any) -> models.ForeignKey:
    return models.ForeignKey(
        "platform.field",
        CASCADE,
        related_name=IN_A_FIELD[table],
        db_index=table != "alias",
        **options,
    )


def in_parts(table: str) -> list[migrations.AddField]:
    leader = models.ForeignKey(f"platform.{table}", CASCADE, null=True, related_name="+")
    return [
        migrations.AddField(table, "leader", leader),
        migrations.AddField(
            table, "part_count", models.PositiveSmallIntegerField(default=1, db_default=1)
        ),
    ]


def tags() -> Any:
    return ArrayField(models.BigIntegerField(), null=True)


class Migration(migrations.Migration):
    dependencies = [("platform", "0009_encoder_and_effort")]

    operations = [
        migrations.AddField(
            "field",
            "former_names",
            ArrayField(models.CharField(max_length=200), default=list, db_default=[]),
        ),
        migrations.AddField(
            "field", "takes_several", models.BooleanField(default=False, db_default=False)
        ),
        migrations.AddField(
            "field", "separator", models.CharField(max_length=5, blank=True, db_default="")
        ),
        migrations.RunSQL(NAME),
        migrations.AddField(
            "dataset", "field_counts", models.JSONField(default=dict, db_default={})
        ),
        migrations.RunSQL(COUNT),
        *(
            operation
            for table in IN_A_FIELD
            for operation in (
                migrations.AddField(table, "field", field_key(table, null=True)),
                migrations.RunSQL(PLACE.format(table=table)),
                migrations.AlterField(table, "field", field_key(table)),
            )
        ),
        migrations.RemoveConstraint("alias", "one_label_a_name"),
        migrations.AddConstraint(
            "alias", models.UniqueConstraint(fields=("field", "key"), name="one_label_a_name")
        ),
        *in_parts("model"),
        migrations.AddField(
            "model",
            "lies_under",
            models.ForeignKey("platform.field", CASCADE, null=True, related_name="+"),
        ),
        migrations.AddField("model", "pairs", models.JSONField(default=dict, db_default={})),
        migrations.RemoveConstraint("model", "model_number"),
        migrations.AddConstraint(
            "model",
            models.UniqueConstraint(fields=("project", "number", "field"), name="model_number"),
        ),
        *in_parts("run"),
        migrations.RemoveConstraint("run", "run_number"),
        migrations.AddConstraint(
            "run",
            models.UniqueConstraint(
                fields=("project", "number"), condition=Q(leader=None), name="run_number"
            ),
        ),
        migrations.AddField("annotation", "tags", tags()),
        migrations.AddIndex(
            "annotation",
            GinIndex(fields=["tags"], condition=Q(tags__isnull=False), name="annotation_tags"),
        ),
        migrations.AddField("doubt", "tags", tags()),
        migrations.AlterField(
            "doubt",
            "label",
            models.ForeignKey("platform.label", CASCADE, null=True, related_name="+"),
        ),
    ]
