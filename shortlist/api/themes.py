"""A run's new subjects."""
