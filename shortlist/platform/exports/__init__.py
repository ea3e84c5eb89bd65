"""Downloads of runs, datasets and set-aside rows, for pages and REST alike."""

from shortlist.platform.exports.downloads import (
    export_dataset,
    export_run,
    export_set_aside,
)
from shortlist.platform.exports.writers import CONTENT_TYPES

FORMATS = tuple(CONTENT_TYPES)

__all__ = ["FORMATS", "export_dataset", "export_run", "export_set_aside"]
