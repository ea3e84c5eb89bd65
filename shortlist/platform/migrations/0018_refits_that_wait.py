from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("platform", "0017_live_checks"),
    ]

    operations = [
        migrations.AddField(
            model_name="trail",
            name="fits",
            field=models.JSONField(db_default={}, default=dict),
        ),
        migrations.AddField(
            model_name="trail",
            name="waits",
            field=models.JSONField(db_default={}, default=dict),
        ),
    ]
