"""Experiments: methods, LLMs, training sizes and seeds, compared on the same test rows."""
