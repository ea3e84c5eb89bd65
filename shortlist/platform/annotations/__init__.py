"""What files, people and LLMs have said of texts, and which of that stands."""
