"""The statistics of a promise: the split, the evidence that it leaves, and the tests on that."""
