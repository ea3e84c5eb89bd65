"""Which stored files the database names.

A file is stored before the row that names it, never changes, and is deleted only once no row names
it. A backup relies on all three.
"""

from django.apps import apps
from django.db import connection, models

from shortlist.platform.models import Trail


def named_files() -> dict[str, str]:
    """Returns the name of each file, with words that tell an operator whose file it is.

    The database may still have the tables of an earlier release, which lack some of the columns.
    """
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT table_name, column_name FROM information_schema.columns "
            "WHERE table_schema = current_schema()"
        )
        present = set(cursor.fetchall())
    named = {}
    for table in apps.get_app_config("platform").get_models():
        for column in table._meta.concrete_fields:
            exists = (table._meta.db_table, column.column) in present
            if exists and isinstance(column, models.FileField):
                rows = table._base_manager.exclude(**{column.name: ""})
                for pk, name in rows.values_list("pk", column.name):
                    named[name] = f"the {table._meta.verbose_name} with the id {pk}"
    if (Trail._meta.db_table, "fits") in present:
        for trail in Trail.objects.only("erasure", "fits"):
            whose = f"the erasure with the id {trail.erasure_id}"
            named |= dict.fromkeys(trail.files_of_fits, whose)
    return named
