"""What `import shortlist` offers to programs and notebooks. It needs neither Django nor Celery."""
