"""The REST API. Each call translates a request and hands it to an operation."""
