"""From labelled texts to a fitted model, for one field or for several."""
