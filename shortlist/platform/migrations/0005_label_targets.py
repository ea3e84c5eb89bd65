from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("platform", "0004_annotations")]

    operations = [migrations.AddField("model", "label_targets", models.JSONField(default=dict))]
