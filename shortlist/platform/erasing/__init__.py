"""Erasing rows, and all that would give them away: annotations, prompts, replays and models."""
