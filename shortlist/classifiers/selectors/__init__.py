"""Choosing the labelled examples that a prompt shows."""

from shortlist.classifiers.selectors.meta_sel import MetaSel
from shortlist.classifiers.selectors.nearest import nearest, nearest_per_label
from shortlist.classifiers.selectors.pool import Pool

__all__ = ["MetaSel", "Pool", "nearest", "nearest_per_label"]
