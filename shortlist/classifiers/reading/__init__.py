"""Finding what the writer of a message said, and its sentences."""

from shortlist.classifiers.reading.cleaning import clean
from shortlist.classifiers.reading.sentences import sentences

__all__ = ["clean", "sentences"]
