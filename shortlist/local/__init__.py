"""Private PostgreSQL, Redis and Ollama servers, for a machine that has only Python."""

from rich.console import Console

# Progress goes to standard error, which leaves standard output to a command's result.
console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)


class StartError(Exception):
    """A server cannot be started. The message is for the operator."""
