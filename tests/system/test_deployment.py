"""The Compose file, and its services as separate processes that share only servers and a bucket."""

import json
import os
import secrets
import subprocess
import sys
import zipfile
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from shortlist.home import private_database_url, private_redis_url
from shortlist.local.postgres import postgres
from shortlist.local.processes import Service, answers, free_port
from shortlist.local.redis import redis
from shortlist.programs import install
from tests.stand_in import STAND_IN_LLM, CompatibleStandIn, StandIn
from tests.system.object_store import BUCKET, object_store
from tests.system.stack import Api, new_token, sample, shortlist, until

COMPOSE_FILE = Path(__file__).parents[2] / "docker/compose.yaml"
SECRETS = {
    name: secrets.token_hex(32)
    for name in ("POSTGRES_PASSWORD", "REDIS_PASSWORD", "SHORTLIST_SECRET_KEY")
}


def compose_config(folder, variables):
    """`docker compose config`, on a copy so that a developer's own docker/.env plays no part."""
    (folder / "compose.yaml").write_text(COMPOSE_FILE.read_text())
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    program = install("docker-compose") / "docker-compose"
    return subprocess.run(
        [program, "--profile=*", "config", "--format=json"],
        cwd=folder,
        env={"HOME": str(folder)},
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    result = compose_config(tmp_path_factory.mktemp("compose"), SECRETS)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


def test_compose_publishes_only_the_web_port_and_checks_every_service(services):
    assert [name for name, service in services.items() if "ports" in service] == ["web"]
    assert [port["host_ip"] for port in services["web"]["ports"]] == ["127.0.0.1"]
    assert [name for name, service in services.items() if "healthcheck" not in service] == []
    assert services["ollama-gpu"]["profiles"] == ["gpu"]


def test_the_web_servers_health_check_goes_past_a_proxy(services):
    with CompatibleStandIn() as web, StandIn() as proxy:
        program = services["web"]["healthcheck"]["test"][-1].replace("8000", str(web.port))
        for status in (200, 503):
            web.pages["/healthz"] = status, {}
            command = [sys.executable, "-c", program]
            check = subprocess.run(command, env={"HTTP_PROXY": proxy.url}, check=False)
            assert (check.returncode == 0) is (status == 200)
    assert proxy.headers == {}


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_has_no_default_secret(tmp_path, missing):
    result = compose_config(tmp_path, {k: v for k, v in SECRETS.items() if k != missing})

    assert result.returncode != 0
    assert missing in result.stderr


def test_the_deployment_check_is_clean_behind_tls(postgres_server):
    check = ("manage", "check", "--deploy", "--fail-level=WARNING")
    database = {"DATABASE_URL": private_database_url()}

    secure = shortlist(*check, environment=database | {"SHORTLIST_URL": "https://example.org"})

    assert secure.returncode == 0, secure.stderr
    assert "no issues (0 silenced)" in secure.stdout


class Deployment:
    """Runs Compose's own commands and health checks, each service in a data folder of its own."""

    def __init__(self, folder, services, shared):
        self.folder, self.services, self.shared = folder, services, shared
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def environment(self, service, machine):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        own = {"SHORTLIST_HOME": str(self.folder / machine), "PATH": path}
        return self.services[service]["environment"] | self.shared | own

    def here(self, command):
        """A container has every address and port to itself, and a test does not."""
        return [w.replace("0.0.0.0", "127.0.0.1").replace("8000", str(self.port)) for w in command]

    def process(self, service, machine, *arguments, **options):
        command = [*self.here(self.services[service]["command"]), *arguments]
        environment = self.environment(service, machine)
        return Service(machine, command, self.folder, environment=environment, **options)

    def is_healthy(self, service, machine):
        check = self.here(self.services[service]["healthcheck"]["test"][1:])
        environment = os.environ | self.environment(service, machine)
        return not subprocess.run(
            check, env=environment, capture_output=True, check=False
        ).returncode


def test_roles_on_separate_machines_share_only_postgres_redis_and_a_bucket(tmp_path, services):
    with ExitStack() as running:
        running.enter_context(postgres(tmp_path))
        running.enter_context(redis(tmp_path))
        llm = running.enter_context(StandIn())
        s3, storage = running.enter_context(object_store(tmp_path / "s3"))
        shared = storage | {
            "DATABASE_URL": private_database_url(tmp_path),
            "REDIS_URL": private_redis_url(tmp_path),
            "OLLAMA_HOST": llm.url,
            "SHORTLIST_URL": "https://shortlist.example.org",
        }
        site = Deployment(tmp_path, services, shared)
        web = site.process("web", "web", is_ready=lambda: answers(f"{site.url}/healthz"))
        running.enter_context(web)
        assert site.is_healthy("web", "web")
        assert not site.is_healthy("llm-worker", "asker")
        running.enter_context(site.process("llm-worker", "asker"))

        assert httpx.get(site.url, trust_env=False).headers["Location"].startswith("https://")
        api = Api(site.url, new_token(site.environment("web", "web")))
        api.http.headers.update({"Host": "shortlist.example.org", "X-Forwarded-Proto": "https"})
        project = api.project("Tickets")
        with site.process("cpu-worker", "trainer", "--concurrency=1"):
            data = api.finish(api.upload(project, sample("train.csv", 240)))
            model = api.finish(api.train(project, data, preset="cicle", llm=STAND_IN_LLM))
        # This worker has never seen the upload or the model.
        running.enter_context(site.process("cpu-worker", "runner", "--concurrency=1"))
        test = sample("test.csv", 20)
        records = api.export(api.run(project, model, api.finish(api.upload(project, test))))

        assert [record["id"] for record in records] == [row["id"] for row in test]
        assert "llm" in {record["decided_by"] for record in records}
        until(lambda: site.is_healthy("llm-worker", "asker"), "the LLM worker's health check")
        [stored] = [entry["Key"] for entry in s3.list_objects_v2(Bucket=BUCKET)["Contents"]]
        assert list(tmp_path.glob("*/files")) == []
        password = (tmp_path / "web/admin-password").read_text().strip()
        assert password not in web.log.read_text()

        backup = shortlist("backup", tmp_path / "b.zip", environment=site.environment("web", "web"))
        assert backup.returncode == 0, backup.stderr
        assert f"files/{stored}" in zipfile.ZipFile(tmp_path / "b.zip").namelist()
