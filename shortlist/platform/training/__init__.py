"""Models: asking for one, training it, keeping its file and serving it."""
