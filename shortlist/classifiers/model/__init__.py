"""A trained model: what it holds, how it answers a text, and the files that store it."""
