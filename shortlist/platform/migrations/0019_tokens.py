"""Every token gets an end, and a project can have programs as members.

A stored token without an end gets a whole year. Its user has three months to sign in at the
provider, where a new token's has one, as nobody has had reason to do so until now.
"""

from datetime import timedelta
from typing import Any

from django.db import migrations, models
from django.db.models.functions import Now
from django.utils import timezone


def give_ends(apps: Any, schema_editor: Any) -> None:
    tokens, now = apps.get_model("platform", "Token").objects, timezone.now()
    tokens.exclude(expires_at=None).update(has_fixed_end=True)
    tokens.filter(expires_at=None).update(expires_at=now + timedelta(days=365))
    tokens.update(vouched_until=now + timedelta(days=90))
    # A table with checks that are still put off cannot be altered.
    schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")


class Migration(migrations.Migration):
    dependencies = [("platform", "0018_refits_that_wait")]

    operations = [
        migrations.AddField(
            "user",
            "is_program",
            models.BooleanField(db_default=False, default=False, editable=False),
        ),
        migrations.AddField(
            "identity", "groups_seen_at", models.DateTimeField(default=timezone.now)
        ),
        migrations.AddField("token", "has_fixed_end", models.BooleanField(default=False)),
        migrations.AddField(
            "token", "vouched_until", models.DateTimeField(db_default=Now() + timedelta(days=30))
        ),
        migrations.RunPython(give_ends, migrations.RunPython.noop),
        migrations.AlterField(
            "token", "expires_at", models.DateTimeField(db_default=Now() + timedelta(days=365))
        ),
    ]
