"""An outage of the file storage is waited for. The stand-in store is only there to fail."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from botocore.config import Config
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from shortlist.platform.datasets import datasets
from shortlist.platform.runs import runs
from shortlist.platform.training import training
from tests.fixtures import csv_file, finish, import_rows, sample, skip_waits


class Store(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        store = self.server
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.close_connection = True
        if store.fault == "503":
            self.send_error(503)
            return
        if store.fault == "hangs up" or (store.fault and self.command == "PUT"):
            return
        if "?" in self.path:  # A listing, which may as well be empty.
            self.send_response(200)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(b"<ListBucketResult/>")
            return
        if self.command == "PUT":
            store.files[self.path] = sent
        elif self.command == "DELETE" or (store.fault == "deletes" and self.command == "GET"):
            store.files.pop(self.path, None)
        if self.path not in store.files and self.command != "DELETE":
            self.send_error(404)
            return
        content = store.files[self.path] if self.command in ("GET", "HEAD") else b""
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Connection", "close")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content[:100] if store.fault == "breaks off" else content)

    do_GET = do_HEAD = do_PUT = do_DELETE = answer  # noqa: N815

    def log_message(self, *arguments):
        pass


@pytest.fixture
def store(platform, settings):
    with ThreadingHTTPServer(("127.0.0.1", 0), Store) as server:
        server.fault, server.files = None, {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        options = {
            "bucket_name": "shortlist",
            "endpoint_url": f"http://127.0.0.1:{server.server_port}",
            "access_key": "key",
            "secret_key": "secret",
            "client_config": Config(retries={"total_max_attempts": 1}, proxies={}),
        }
        bucket = {"BACKEND": "shortlist.platform.storage.s3.Bucket", "OPTIONS": options}
        settings.STORAGES = settings.STORAGES | {"default": bucket}
        yield server
        server.shutdown()


@pytest.mark.parametrize("fault", ["hangs up", "503", "breaks off"])
def test_all_work_waits_for_the_bucket_and_rest_says_unavailable(store, owner, project, api, fault):
    data = import_rows(owner, project, sample("train")[:60])
    model = finish(training.create_model(owner, project, [data], preset="cicle"))
    # Under a new name, so that this process has to load it.
    [stored] = [path for path in store.files if path.endswith(".npz")]
    store.files[f"{stored}2"] = store.files[stored]
    model.store(file=f"{model.file.name}2")
    upload = datasets.upload_dataset(owner, project, csv_file(sample("new")), {})
    run = runs.create_run(owner, project, model, data)
    works = [upload, run, training.create_model(owner, project, [data], preset="cicle")]

    store.fault = fault
    for work in works:
        assert "file storage is out of reach" in finish(work, "waiting").error
    assert not run.predictions.exists()
    for response in (
        api.post(f"/api/v1/models/{model.pk}/classify/", {"texts": ["hello"]}),
        api.post(f"/api/v1/projects/{project.pk}/datasets/", {"file": csv_file(sample("new"))}),
    ):
        assert (response.status_code, response.json()["code"]) == (503, "unavailable")

    store.fault = None
    skip_waits()
    for work in works:
        finish(work)
    assert run.predictions.exclude(model_reason="failed").count() == 60


def test_a_file_that_is_deleted_as_its_download_begins_is_missing_and_no_outage(store):
    name = default_storage.save("a file", ContentFile(b"content"))
    store.fault = "deletes"
    with pytest.raises(FileNotFoundError):
        default_storage.open(name)


def test_a_folder_that_cannot_be_used_is_an_outage_too(owner, project, settings, tmp_path):
    folder = settings.STORAGES["default"] | {"OPTIONS": {"location": tmp_path / "files"}}
    settings.STORAGES = settings.STORAGES | {"default": folder}
    upload = datasets.upload_dataset(owner, project, csv_file(sample("new")), {})
    (tmp_path / "files").rename(tmp_path / "away")
    (tmp_path / "files").touch()
    assert "Not a directory" in finish(upload, "waiting").error
    (tmp_path / "files").unlink()
    (tmp_path / "away").rename(tmp_path / "files")
    skip_waits()
    finish(upload)
