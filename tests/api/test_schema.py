"""The OpenAPI schema is valid, and no request that Schemathesis derives from it gets a 500."""

import os

import schemathesis
from django.core.management import call_command
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from shortlist.platform.models import Server
from shortlist.platform.projects.accounts import create_token
from shortlist.wsgi import application
from tests.api.test_permissions import ids  # noqa: F401 (a fixture)

EXAMPLES_A_CALL = int(os.environ.get("FUZZ_EXAMPLES", "4"))


def test_the_schema_is_valid_and_has_a_page(platform, client, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", file=tmp_path / "schema.yaml")
    page = client.get("/api/v1/docs/").content.decode()
    assert "swagger-ui" in page
    assert "https://" not in page


def test_no_request_gets_a_500(owner, ids):  # noqa: F811
    owner.is_staff = True
    owner.save()
    headers = {"Authorization": f"Bearer {create_token(owner, 'fuzz')[1]}"}
    schema = schemathesis.openapi.from_wsgi("/api/v1/schema/", application)
    operations = [result.ok() for result in schema.get_all_operations()]
    statuses = set()
    # Deleting goes last, and the project last of all, so that the other calls find something.
    for operation in sorted(operations, key=lambda o: (o.method == "delete", "projects" in o.path)):
        # Made-up ids would only ever get a 404.
        real_id = ids.get(operation.path.split("/")[3].removesuffix("s"), 1)
        path = {
            p.name: "csv" if p.name == "extension" else real_id for p in operation.path_parameters
        }
        cases = [operation.as_strategy(mode, path_parameters=path) for mode in GenerationMode]

        @settings(
            max_examples=EXAMPLES_A_CALL,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(st.one_of(cases if operation.body or operation.query else cases[:1]))
        def send(case):
            status = case.call(headers=headers).status_code
            # Shortlist must never get to call an address that was made up here.
            Server.objects.exclude(pk=ids["server"]).delete()
            assert status < 500, (case.method, case.path, case.query, case.body)
            statuses.add(status)

        send()
    assert {200, 201, 202, 204, 400} <= statuses
