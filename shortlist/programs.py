"""Programs from conda-forge, installed once into the cache without conda."""

import asyncio
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import rattler
from filelock import FileLock
from rattler.exceptions import SolverError

from shortlist.home import cache

FINISHED = ".installed"


class InstallError(OSError):
    """The message is for the operator."""


@dataclass(frozen=True)
class Copy:
    """An installed package."""

    version: rattler.Version
    build: str
    prefix: Path


def install(package: str, version: str = "*", build: str = "*") -> Path:
    """The `bin` folder of a package, downloaded on first use."""
    prefix = _prefix(package, version, build)
    finished = prefix / FINISHED
    if not finished.exists():
        # Under root, PostgreSQL runs as another account, which must be able to read all this.
        umask = os.umask(0o022)
        try:
            prefix.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{prefix}.lock"):
                if not finished.exists():
                    _download(package, f"{package} {version} {build}", prefix)
                    finished.touch()
        finally:
            os.umask(umask)
    return prefix / "bin"


def installed(package: str, version: str = "*", build: str = "*") -> bool:
    return (_prefix(package, version, build) / FINISHED).exists()


def copies(package: str) -> list[Copy]:
    """Every finished install of a package, whatever was asked for at the time."""
    found = []
    for record in cache().glob(f"programs/{package}*/conda-meta/{package}-*.json"):
        name, version, build = record.stem.rsplit("-", 2)
        if name == package and (record.parents[1] / FINISHED).exists():
            found.append(Copy(rattler.Version(version), build, record.parents[1]))
    return found


def newest(
    package: str, version: str, build: str, seconds: float | None = None
) -> rattler.Version | None:
    """The version that `install` would choose, or None if there is none for this machine."""
    with _explained(package):
        try:
            records = asyncio.run(asyncio.wait_for(_solve(f"{package} {version} {build}"), seconds))
        except SolverError:
            return None
    return next(record.version for record in records if record.name.normalized == package)


def _prefix(package: str, version: str, build: str) -> Path:
    name = re.sub(r"[^\w.]+", "-", f"{package} {version} {build}").strip("-.")
    return cache() / "programs" / name


def _download(package: str, spec: str, prefix: Path) -> None:
    print(f"Downloading {package} from conda-forge into {prefix}", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    with _explained(package):
        asyncio.run(_solve_and_install(spec, prefix))


@contextmanager
def _explained(package: str) -> Iterator[None]:
    try:
        yield
    except SolverError as error:
        raise InstallError(f"conda-forge has no {package} for this machine: {error}") from error
    except Exception as error:  # rattler's exceptions share no base class.
        raise InstallError(
            f"Could not install {package} from conda-forge: {error}\n"
            "Check the network connection and the free disk space, then start again."
        ) from error


async def _solve(spec: str) -> list[rattler.RepoDataRecord]:
    return await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=cache() / "downloads/index", show_progress=True),
        virtual_packages=_machine(),
    )


async def _solve_and_install(spec: str, prefix: Path) -> None:
    packages = cache() / "downloads/packages"
    await rattler.install(await _solve(spec), prefix, cache_dir=packages, show_progress=True)


def _machine() -> list[rattler.VirtualPackage]:
    """As conda sees it, so CONDA_OVERRIDE_CUDA counts."""
    return rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides.from_env())


def cuda_version() -> str:
    """The newest CUDA that the NVIDIA driver runs. Empty without one."""
    found = (package.into_generic() for package in _machine())
    return next((str(each.version) for each in found if each.name.normalized == "__cuda"), "")


def has_cuda() -> bool:
    """Whether this machine has a driver for an NVIDIA GPU."""
    return bool(cuda_version())
