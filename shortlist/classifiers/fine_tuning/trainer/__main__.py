import sys
from functools import partial
from pathlib import Path

from .parent import serve_parent


def main() -> None:
    # These take seconds to import, during which the parent may end.
    import numpy as np
    import torch

    from .job import ON_GPU, TUNED, Job, write_done
    from .learning import train

    folder = Path(sys.argv[1])
    if on_gpu := torch.cuda.is_available():
        (folder / ON_GPU).touch()
    tuned = train(Job.read(folder), "cuda" if on_gpu else "cpu", partial(write_done, folder))
    np.savez(folder / TUNED, allow_pickle=False, **tuned)


serve_parent(main)
