"""What people say of texts: annotations, the queue, audits and doubted labels."""
