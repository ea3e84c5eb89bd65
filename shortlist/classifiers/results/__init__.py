"""Figures about many predictions: by label, against training, and against another's."""
