"""Base classifiers: the papers' logistic regression, and the blend that `auto` uses."""
