"""Live rows: keeping what `classify` answers, auditing it, and watching over it."""
