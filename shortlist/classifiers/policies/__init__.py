"""Settling a fitted model's policy: its shortlists, its LLM's trial and its thresholds."""
