"""The LLM servers, their free slots, and the calls made to them."""
