"""The spelling of labels, which `classifiers/data/spelling.py` defines."""

from shortlist.classifiers.data.spelling import label_key, label_names, plain_key

__all__ = ["label_key", "label_names", "plain_key"]
