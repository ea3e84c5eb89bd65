"""The data folder, and what every process can work out from it without being told."""

import hashlib
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import platformdirs

DEFAULT_PORT = 8000
DATABASE_NAME = "shortlist"

# The address of a Unix socket holds 104 bytes on macOS. This leaves room for the socket's name.
LONGEST_SOCKET_FOLDER = 76


def home() -> Path:
    """The data folder, created on first use and closed to other accounts."""
    default = platformdirs.user_data_dir("shortlist")
    folder = Path(os.environ.get("SHORTLIST_HOME") or default).expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def cache() -> Path:
    """Downloaded programs and LLMs, which all data folders of this account share."""
    # Root's is outside /root, because PostgreSQL runs unprivileged and must reach its programs.
    default = platformdirs.user_cache_dir("shortlist", use_site_for_root=True)
    return Path(os.environ.get("SHORTLIST_CACHE") or default).expanduser().resolve()


def socket_folder(folder: Path) -> Path:
    """`folder`, or a link to it where its own path is too long for a Unix socket."""
    if len(bytes(folder)) <= LONGEST_SOCKET_FOLDER:
        return folder
    # Not TMPDIR: it may be long too, and two terminals need not agree on it.
    links = Path(f"/tmp/shortlist-{os.geteuid()}")
    links.mkdir(mode=0o700, exist_ok=True)
    status = links.lstat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise PermissionError(
            f"{links} is open to another account. Remove it, or choose a shorter SHORTLIST_HOME."
        )
    link = links / hashlib.sha256(bytes(folder)).hexdigest()[:16]
    if not link.is_symlink():
        link.symlink_to(folder)
    return link


def private_database_url(data_folder: Path | None = None) -> str:
    sockets = socket_folder((data_folder or home()) / "postgres")
    return f"postgres://{DATABASE_NAME}@/{DATABASE_NAME}?host={quote(str(sockets))}"


def private_redis_url(data_folder: Path | None = None) -> str:
    """In redis-py's form, `unix:///path`. Celery spells the scheme `redis+socket`."""
    sockets = socket_folder((data_folder or home()) / "redis")
    return f"unix://{quote(str(sockets))}/redis.sock"


def secret_key() -> str:
    """Django's SECRET_KEY, generated once for each data folder."""
    path = home() / "secret-key"
    if not path.exists():
        # Linked into place, so that processes that start together agree on one whole key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)
    return path.read_text().strip()


def remember_local_url(url: str) -> None:
    (home() / "url").write_text(url)


def local_url() -> str:
    """Where `shortlist up` listens, or last listened, for this data folder."""
    path = home() / "url"
    return path.read_text() if path.exists() else f"http://127.0.0.1:{DEFAULT_PORT}"
