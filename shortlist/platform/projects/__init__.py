"""Projects, and what belongs to each as a whole: people, labels, activity and webhooks."""
