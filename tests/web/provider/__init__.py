"""A real OpenID provider on loopback: npm's `oidc-provider`, under conda-forge's Node.js."""

import hashlib
import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests
from filelock import FileLock

from shortlist import programs
from shortlist.home import cache
from shortlist.local.processes import Service, answers, free_port

HERE = Path(__file__).parent
CLIENT_ID, CLIENT_SECRET = "shortlist", "a secret: with + and %"


@dataclass
class Provider:
    issuer: str
    people: Path

    def knows(self, subject, **claims):
        self.people.write_text(json.dumps({subject: claims}))

    def visit(self, address, subject):
        """Where it sends a new browser back to. Without a subject, the person cancels."""
        with requests.Session() as browser:
            browser.trust_env = False
            address = f"{browser.get(address).url}?who={subject}"
            while address.startswith(self.issuer):
                address = browser.get(address, allow_redirects=False).next.url
        return address


@contextmanager
def running(folder, sites):
    node = programs.install("nodejs", "22.*")
    port, people = free_port(), folder / "people.json"
    issuer = f"http://127.0.0.1:{port}"
    client = {
        "client_id": CLIENT_ID,
        "client_secret": CLIENT_SECRET,
        "redirect_uris": [f"{site}/sign-in/return/" for site in sites],
    }
    options = {
        "library": str(_library(node)),
        "port": port,
        "client": client,
        "people": str(people),
    }
    command = [node / "node", HERE / "provider.js", json.dumps(options)]
    with Service("provider", command, folder, is_ready=lambda: answers(f"{issuer}/jwks")):
        yield Provider(issuer, people)


def _library(node):
    version = hashlib.sha256((HERE / "package-lock.json").read_bytes()).hexdigest()[:12]
    folder = cache() / "programs" / f"oidc-provider-{version}"
    finished = folder / programs.FINISHED
    with FileLock(f"{folder}.lock"):
        if not finished.exists():
            folder.mkdir(exist_ok=True)
            for name in ("package.json", "package-lock.json"):
                shutil.copy(HERE / name, folder)
            command = [node / "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"]
            path = f"{node}{os.pathsep}{os.environ['PATH']}"
            subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, check=True)
            finished.touch()
    return folder / "node_modules/oidc-provider/lib/index.js"
