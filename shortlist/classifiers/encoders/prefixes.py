"""The words that some encoders were trained to find before a text, although no file says so."""

import re
from pathlib import PurePath

E5 = "query: "
BY_NAME = {r"(^|[-_])e5([-_:]|$)": E5, "nomic-embed-text": "classification: "}
# By the SHA-256 of its weights, e5-small-v2 is known in a folder of any name.
BY_WEIGHTS = {"45bfa60070649aae2244fbc9d508537779b93b6f353c17b0f95ceccb1c5116c1": E5}
EVERY_PREFIX = ("", *BY_NAME.values())


def known_prefix(name: str, weights_sha256: str = "") -> str:
    last = PurePath(name).name.lower()
    named = (prefix for pattern, prefix in BY_NAME.items() if re.search(pattern, last))
    return BY_WEIGHTS.get(weights_sha256) or next(named, "")
