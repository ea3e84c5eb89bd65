"""`rediss://` against a real Redis whose certificate is self-signed, for 127.0.0.1 only."""

import subprocess

import pytest
from celery import Celery
from kombu.exceptions import OperationalError

from shortlist import programs
from shortlist.jobs.broker import broker_settings
from shortlist.local.processes import Service, free_port
from shortlist.local.redis import answers_ping


@pytest.fixture(scope="module")
def tls_redis(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    tools, certificate = programs.install("redis-server", "8.*"), folder / "cert.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run([tools / "openssl", *request.split()], cwd=folder, check=True)
    flags = f"--bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no"
    flags += " --tls-cert-file cert.pem --tls-key-file key.pem"
    with Service(
        "redis",
        [tools / "redis-server", *flags.split(), "--save", ""],
        folder,
        is_ready=lambda: answers_ping(f"rediss://127.0.0.1:{port}?ssl_ca_certs={certificate}"),
        popen_options={"cwd": folder},
    ):
        yield port, certificate


def connect(url):
    app = Celery(set_as_current=False, fixups=[])
    app.conf.update(broker_settings(url))
    with app.connection_for_write() as broker:
        return broker.ensure_connection(max_retries=0).default_channel.client.ping()


@pytest.mark.parametrize("query", ["", "?ssl_ciphers=HIGH"])
def test_an_unknown_certificate_is_refused(tls_redis, query):
    with pytest.raises(OperationalError, match="self-signed"):
        connect(f"rediss://127.0.0.1:{tls_redis[0]}/0{query}")


@pytest.mark.parametrize("named_in", ["address", "environment"])
def test_a_private_authority_is_trusted_for_its_host_alone(tls_redis, monkeypatch, named_in):
    port, certificate = tls_redis
    query = f"?ssl_ca_certs={certificate}" if named_in == "address" else ""
    if named_in == "environment":
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert connect(f"rediss://127.0.0.1:{port}/0{query}")
    with pytest.raises(OperationalError, match="Hostname mismatch"):
        connect(f"rediss://localhost:{port}/0{query}")
