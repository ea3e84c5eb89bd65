"""A model applied to a dataset: its predictions, its metrics and comparisons."""
