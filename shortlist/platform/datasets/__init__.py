"""From an uploaded file to a dataset's rows, and back out as an export."""
