"""Encoders from the hub, which a folder of commits stands in for."""

from types import SimpleNamespace

import pytest

from shortlist.classifiers import EncoderUnavailable, load_encoder
from shortlist.classifiers.encoders import ONNX_MEAN, files, reopen
from tests.classifiers.encoders.test_onnx_files import EXTERNAL
from tests.classifiers.encoders.tiny import Transformer, write_json, write_onnx

FIRST, SECOND = "1" * 40, "2" * 40


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = SimpleNamespace(main=FIRST, up=True, failing=None, downloaded=[])
    hub.load = lambda address, cache="cache": load_encoder(address, cache=tmp_path / cache)

    def reach(*_, **__):
        if not hub.up:
            raise ConnectionError("no network")

    def listing(_, revision):
        folder = tmp_path / revision
        return [str(path.relative_to(folder)) for path in folder.rglob("*.*")]

    def download(repository, file, revision, cache_dir):
        if file == hub.failing:
            raise ConnectionError("broken off")
        kept = cache_dir / f"models--{repository.replace('/', '--')}"
        commit = hub.main if revision == "main" else revision
        (path := kept / "snapshots" / commit / file).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((tmp_path / commit / file).read_bytes())
        if revision == "main":
            (kept / "refs").mkdir(exist_ok=True)
            (kept / "refs/main").write_text(commit)
        hub.downloaded.append(file)
        return path

    monkeypatch.setattr(files, "get_hf_file_metadata", reach)
    monkeypatch.setattr(files, "list_repo_files", listing)
    monkeypatch.setattr(files, "hf_hub_download", download)
    return hub


def publish_onnx(folder, **saving):
    (folder / "onnx").mkdir(parents=True)
    write_onnx(folder / "onnx", pooling=None, **saving)
    (folder / "onnx/tokenizer.json").rename(folder / "tokenizer.json")
    write_json(folder / "1_Pooling/config.json", {"pooling_mode": "cls"})


def test_a_name_keeps_the_commit_that_it_first_meant(hub, tmp_path):
    publish_onnx(tmp_path / FIRST)
    Transformer(tmp_path / FIRST)
    Transformer(tmp_path / SECOND, seed=1)

    first = hub.load("org/tiny")
    hub.main = SECOND

    assert (first.name, first.address) == ("org/tiny", f"org/tiny@{FIRST}")
    assert "onnx/model.onnx" not in hub.downloaded
    assert hub.load(first.address, "elsewhere").digest == first.digest
    assert hub.load(f"org/tiny@{SECOND}").digest != first.digest
    hub.up = False
    assert hub.load("org/tiny") is hub.load(first.address) is first


def test_a_download_that_broke_off_is_finished_before_the_encoder_is_used(hub, tmp_path):
    publish_onnx(tmp_path / FIRST, **EXTERNAL)
    for hub.failing in ("1_Pooling/config.json", "onnx/model.onnx_data"):
        with pytest.raises(EncoderUnavailable, match=r"could not be downloaded.*broken off"):
            hub.load("org/tiny")
    hub.failing = None

    first, both = hub.load("org/tiny").encode(["red", "red blue"])

    assert first == pytest.approx(both)


def test_what_an_earlier_release_cached_serves_only_its_models(hub, tmp_path):
    publish_onnx(tmp_path / FIRST)
    earlier = reopen(hub.load, f"org/tiny{ONNX_MEAN}", "")

    hub.up = False
    assert reopen(hub.load, earlier.address, earlier.digest).digest == earlier.digest
    with pytest.raises(EncoderUnavailable, match="could not be downloaded"):
        hub.load("org/tiny")
    hub.up = True
    assert hub.load("org/tiny").digest != earlier.digest


@pytest.mark.parametrize("name", ["org/tiny", "not a name", "org/tiny@", "@"])
def test_a_name_that_leads_nowhere_is_unavailable(hub, name):
    hub.up = False
    with pytest.raises(EncoderUnavailable, match="could not be downloaded"):
        hub.load(name)
