"""What is particular to a field of several labels, which are called tags."""
