"""The program that trains: `python -m trainer FOLDER`, run in the folder above this one.

It may run in another Python, which has PyTorch and NumPy but not Shortlist. So its imports are
relative, and never leave this package.
"""
