from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("platform", "0008_rereading")]

    operations = [
        migrations.AddField("model", "encoder", models.CharField(blank=True, max_length=500)),
        migrations.AddField(
            "model",
            "effort",
            models.CharField(
                choices=[("quick", "Quick"), ("thorough", "Thorough")],
                default="quick",
                max_length=8,
            ),
        ),
    ]
