"""Groups of texts that are about one thing, and which of them are new to a model."""
