"""Every method of the Meta-Sel and CICLe papers. Only experiments may import them.

`variants` names them and imports nothing heavy; `catalogue` builds them.
"""
