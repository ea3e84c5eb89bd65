"""What a model can promise: the split, the evidence that it leaves, and the tests on that."""
