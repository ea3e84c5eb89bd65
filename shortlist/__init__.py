"""Shortlist: a self-hosted platform for text classification."""
