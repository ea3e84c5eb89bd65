"""Every method of the Meta-Sel and CICLe papers, for experiments.

`variants` names them and imports nothing heavy; `catalogue` builds them.
"""
