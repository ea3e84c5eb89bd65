import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=30)),
                ("work_id", models.BigIntegerField()),
                ("function", models.CharField(blank=True, max_length=200)),
                ("rescue", models.CharField(blank=True, max_length=200)),
                ("arguments", models.JSONField(default=dict)),
                ("queue", models.CharField(default="cpu", max_length=3)),
                ("turn", models.IntegerField(default=0)),
                (
                    "ready_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("lease", models.UUIDField(null=True)),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["queue", "turn", "id"], name="job_order"),
                    models.Index(fields=["kind", "work_id"], name="job_work"),
                    models.Index(
                        condition=models.Q(("lease__isnull", False)),
                        fields=["queue"],
                        name="job_leased",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("host", models.CharField(max_length=255)),
                ("queue", models.CharField(max_length=3)),
                ("seen_at", models.DateTimeField()),
            ],
            options={
                "ordering": ("host", "queue"),
                "constraints": [
                    models.UniqueConstraint(fields=("host", "queue"), name="one_worker_a_queue")
                ],
            },
        ),
    ]
