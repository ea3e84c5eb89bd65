from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("platform", "0010_fields")]

    operations = [
        migrations.AddField(
            "prediction",
            "reason_before_clash",
            models.CharField(blank=True, max_length=30, null=True),
        ),
        migrations.AddField("prediction", "priority_before_clash", models.FloatField(null=True)),
    ]
