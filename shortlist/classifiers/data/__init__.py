"""Texts, labels and rows: how they are compared, grouped, sampled and read from cells."""
