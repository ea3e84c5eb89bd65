"""Choosing the private Ollama, with folders in place of conda-forge's packages."""

import asyncio
import os
from types import SimpleNamespace

import pytest
from rattler import Version

from shortlist import programs
from shortlist.local.ollama_build import program
from shortlist.programs import newest as real_newest


@pytest.fixture
def forge(tmp_path, monkeypatch):
    """`offers` has the newest version of each build that this machine can run."""
    forge = SimpleNamespace(offers={"cpu": "0.24.0"}, is_up=True)

    def put(version, build):
        prefix = tmp_path / f"programs/ollama-{version}-{build}"
        for file in (
            f"conda-meta/ollama-{version}-{build}_h1_0.json",
            f"lib/ollama/libggml-{build}-x.so",
            programs.FINISHED,
        ):
            (prefix / file).parent.mkdir(parents=True, exist_ok=True)
            (prefix / file).write_text(version)
        return prefix / "bin"

    def newest(package, version, build, seconds):
        if not forge.is_up:
            raise programs.InstallError("no network")
        return (found := forge.offers.get(build.rstrip("*"))) and Version(found)

    monkeypatch.setenv("SHORTLIST_CACHE", str(tmp_path))
    monkeypatch.setenv("CONDA_OVERRIDE_CUDA", "")
    monkeypatch.setattr(programs, "newest", newest)
    monkeypatch.setattr(programs, "install", lambda _, v, b: put(v.lstrip("="), b.rstrip("*")))
    forge.put = put
    return forge


def chosen():
    return program().parents[1].name.removeprefix("ollama-")


def test_the_cuda_build_gets_the_cpu_libraries_of_its_own_version(forge, monkeypatch):
    assert chosen() == "0.24.0-cpu"
    monkeypatch.setenv("CONDA_OVERRIDE_CUDA", "13.0")
    forge.offers["cuda"] = "0.17.0"
    assert chosen() == "0.17.0-cuda"
    assert (program().parents[1] / "lib/ollama/libggml-cpu-x.so").read_text() == "0.17.0"


def test_an_old_driver_gets_the_cpu_build_and_is_told_at_each_start(forge, monkeypatch, capsys):
    monkeypatch.setenv("CONDA_OVERRIDE_CUDA", "12.2")
    forge.put("0.12.1", "cuda")
    assert [chosen(), chosen()] == ["0.24.0-cpu"] * 2
    assert capsys.readouterr().err.count("supports CUDA 12.2") == 2


def test_it_is_upgraded_after_a_month_but_starts_without_a_network(forge, tmp_path):
    forge.is_up = False
    with pytest.raises(programs.InstallError):
        program()
    forge.put("0.20.0", "cpu")
    assert chosen() == "0.20.0-cpu"
    forge.is_up = True
    assert chosen() == "0.24.0-cpu"
    forge.offers["cpu"] = "0.31.2"
    assert chosen() == "0.24.0-cpu"
    os.utime(next(tmp_path.glob("programs/*.looked")), (0, 0))
    assert chosen() == "0.31.2-cpu"


def test_the_installed_one_starts_if_conda_forge_has_none_or_never_answers(forge, monkeypatch):
    forge.put("0.20.0", "cpu")
    forge.offers.clear()
    assert chosen() == "0.20.0-cpu"
    monkeypatch.setattr(programs, "newest", real_newest)
    monkeypatch.setattr(programs, "_solve", lambda _: asyncio.Event().wait())
    monkeypatch.setattr("shortlist.local.ollama_build.LOOKING_SECONDS", 0.01)
    assert chosen() == "0.20.0-cpu"
