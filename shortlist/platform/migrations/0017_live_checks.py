from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("platform", "0016_consultations"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="annotation",
            name="decision_user",
        ),
        migrations.RemoveIndex(
            model_name="livecheck",
            name="live_check_open",
        ),
        migrations.RemoveField(
            model_name="week",
            name="last_answered",
        ),
        migrations.AddField(
            model_name="livecheck",
            name="was_accepted",
            field=models.BooleanField(db_default=True, default=True),
        ),
        migrations.AddField(
            model_name="livecheck",
            name="was_skipped",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="liverow",
            name="is_unmatched",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddIndex(
            model_name="annotation",
            index=models.Index(
                condition=models.Q(("source__in", ["queue", "audit", "correction"])),
                fields=["field", "user", "id"],
                name="decision_user",
            ),
        ),
        migrations.AddIndex(
            model_name="annotation",
            index=models.Index(
                condition=models.Q(("source__in", ["queue", "audit", "correction", "feedback"])),
                fields=["field", "created_at"],
                name="decision_time",
            ),
        ),
        migrations.AddIndex(
            model_name="livecheck",
            index=models.Index(
                condition=models.Q(("answer", None)),
                fields=["-was_accepted", "-week", "id"],
                name="live_check_open",
            ),
        ),
        migrations.AddIndex(
            model_name="liverow",
            index=models.Index(
                condition=models.Q(("is_unmatched", True)),
                fields=["project", "row"],
                name="live_row_unmatched",
            ),
        ),
    ]
