"""What the classifiers tell their caller: errors, progress, and the shapes of reports."""
