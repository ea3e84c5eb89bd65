"""Programs from conda-forge, installed once into the cache without conda."""

import asyncio
import os
import re
import shutil
import sys
from pathlib import Path

import rattler
from filelock import FileLock

from shortlist.home import cache

FINISHED = ".installed"


class InstallError(OSError):
    """The message is for the operator."""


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


def _prefix(package: str, version: str, build: str) -> Path:
    name = re.sub(r"[^\w.]+", "-", f"{package} {version} {build}").strip("-.")
    return cache() / "programs" / name


def _download(package: str, spec: str, prefix: Path) -> None:
    print(f"Downloading {package} from conda-forge into {prefix}", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    try:
        asyncio.run(_solve_and_install(spec, prefix))
    except Exception as error:  # rattler's exceptions share no base class.
        raise InstallError(
            f"Could not install {package} from conda-forge: {error}\n"
            "Check the network connection and the free disk space, then start again."
        ) from error


async def _solve_and_install(spec: str, prefix: Path) -> None:
    downloads = cache() / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=downloads / "index", show_progress=True),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=True)


def has_cuda() -> bool:
    """Whether this machine has a driver for an NVIDIA GPU."""
    found = rattler.VirtualPackage.detect()
    return any(package.into_generic().name.normalized == "__cuda" for package in found)
