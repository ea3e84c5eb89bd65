"""Storage in a bucket. It needs the `s3` extra."""

from http import HTTPStatus
from typing import Any

from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from django.core.files import File
from s3transfer.exceptions import RetriesExceededError
from storages.backends.s3 import S3Storage

from shortlist.platform.storage import Guarded

# Left alone, boto3 takes five minutes to give up on a store that hangs.
BRIEF = Config(connect_timeout=5, read_timeout=20, retries={"total_max_attempts": 2})


class Bucket(Guarded, S3Storage):
    failures = (OSError, BotoCoreError, ClientError, Boto3Error, RetriesExceededError)

    def get_default_settings(self) -> dict[str, Any]:
        return {**super().get_default_settings(), "client_config": BRIEF}

    def cause_of(self, error: Exception) -> str:
        if isinstance(error, ClientError):
            return f"S3 answered {error.response['Error'].get('Code')}"
        return super().cause_of(error)

    def _open(self, name: str, mode: str = "rb") -> File:
        """Downloads the file now, where an outage is caught, and not at its first read."""
        file = super()._open(name, mode)
        try:
            return file.open()
        except ClientError as error:
            # It can be deleted between the look-up and the download.
            if error.response["ResponseMetadata"]["HTTPStatusCode"] == HTTPStatus.NOT_FOUND:
                raise FileNotFoundError(name) from error
            raise
