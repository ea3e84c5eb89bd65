"""How labels are read from cells. An import and the estimator both read them in this way."""
