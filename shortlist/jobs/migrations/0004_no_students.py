"""Students are gone, and a run moves the rows for its audit itself. The sweep plans both anew."""

from django.db import migrations

FORGET = """
    DELETE FROM jobs_job
    WHERE kind = 'audit' OR step IN ('begin-student', 'judge-student', 'classify-anew');
    UPDATE jobs_job SET ready_at = now() WHERE kind = 'run' AND step = '';
"""


class Migration(migrations.Migration):
    dependencies = [("jobs", "0003_project_turns")]

    operations = [migrations.RunSQL(FORGET)]
