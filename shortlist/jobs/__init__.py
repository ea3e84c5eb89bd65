"""Background work: the job table, leases, the sweep and the Celery tasks."""
