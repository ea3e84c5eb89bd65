"""Jobs name their project, so that projects can take turns. Those already queued share one turn."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0002_step_names")]

    operations = [
        migrations.RemoveIndex("job", "job_order"),
        migrations.AddField("job", "project_id", models.BigIntegerField(default=0)),
        migrations.AddIndex(
            "job", models.Index(fields=["queue", "project_id", "turn", "id"], name="job_order")
        ),
    ]
