"""SeaweedFS as a real S3-compatible store, on loopback."""

import secrets
from contextlib import contextmanager
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from shortlist.local.processes import Service, free_port
from shortlist.programs import install

BUCKET = "shortlist"
PARTS = ("master", "volume", "filer", "s3")


@contextmanager
def object_store(folder):
    """Yields an S3 client, and the variables that point Shortlist at the store."""
    folder.mkdir()
    ports = {f"{part}.{kind}": free_port() for part in PARTS for kind in ("port", "port.grpc")}
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    key, secret = secrets.token_hex(8), secrets.token_hex(16)
    credentials = {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret}
    client = boto3.client(
        "s3",
        endpoint_url=endpoint,
        aws_access_key_id=key,
        aws_secret_access_key=secret,
        config=Config(retries={"total_max_attempts": 1}),
    )

    def has_bucket():
        try:
            client.create_bucket(Bucket=BUCKET)
        except (BotoCoreError, ClientError):
            return False
        return True

    command = [
        install("seaweedfs", "4.*") / "weed",
        "server",
        "-s3",
        "-dir=.",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=32",
        "-master.electionTimeout=300ms",
        "-volume.max=32",
        "-s3.port.iceberg=0",
        "-s3.localSocket=s3.sock",
        "-filer.localSocket=filer.sock",
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    with Service(
        "seaweedfs",
        command,
        folder,
        is_ready=has_bucket,
        environment=credentials,
        popen_options={"cwd": folder},
        stop_seconds=0,
    ):
        yield (
            client,
            {**credentials, "SHORTLIST_S3_BUCKET": BUCKET, "SHORTLIST_S3_ENDPOINT": endpoint},
        )
    for part in PARTS:  # It has no option to put these elsewhere.
        Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock").unlink(
            missing_ok=True
        )
