import sys
from functools import partial
from pathlib import Path

from .parent import serve_parent


def main() -> None:
    # These take seconds to import, during which the parent may end.
    import numpy as np

    from .job import TUNED, Job, write_done
    from .learning import train

    folder = Path(sys.argv[1])
    tuned = train(Job.read(folder), partial(write_done, folder))
    np.savez(folder / TUNED, allow_pickle=False, **tuned)


serve_parent(main)
