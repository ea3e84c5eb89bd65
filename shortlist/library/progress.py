"""A progress bar for a terminal or a notebook."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn


def progress_bar(*, shown: bool = True) -> Progress:
    """A progress bar for one task. It draws nothing into a file or a pipe."""
    console = Console(stderr=True)
    if console.is_jupyter:
        # Rich's own way there needs ipywidgets, but any notebook can redraw one line.
        console = Console(stderr=True, force_jupyter=False, force_terminal=True, width=100)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not (shown and console.is_terminal),
    )


def one_line(text: str) -> str:
    """The text without control characters, which could move the cursor or recolour a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
