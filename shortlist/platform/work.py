"""How slow work is described to the jobs that carry it out.

Each kind of `Work` has a plan: a function that looks at the database and returns the steps that
can run now, side by side. When they are all over the plan is asked again, and the work has
succeeded once it returns none. Resuming is asking the plan again.

A step is `function(work, lease, **arguments)`, and has a name in `jobs/kinds.py`. It may be killed
at any point and repeated, even after it has committed, so it writes within `lease.commit()` and
skips what is already there.
Raising `InputError` fails the work with that message.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

if TYPE_CHECKING:  # The command line loads this module before Django is set up.
    from shortlist.platform.models import Work

Queue = Literal["cpu", "llm"]


@dataclass(frozen=True)
class Step:
    function: Callable[..., None]
    arguments: dict[str, Any] = field(default_factory=dict)
    queue: Queue = "cpu"


class Lease(Protocol):
    def progress(self, stage: str, done: int, total: int) -> None:
        """Show how far a long step is, from inside a transaction too. Cheap; calls `check`."""

    def check(self) -> None:
        """Raise if the work was cancelled or handed to another worker. Cheap."""

    def commit(self) -> AbstractContextManager[None]:
        """A transaction that commits only if the lease still holds at its end."""

    def restart(self, other: "Work") -> None:
        """Within `commit`: other work's steps lose their leases. If active, it is planned anew."""


class WaitingError(Exception):
    """A server is down, or other work must end first. The work says so, and tries again later."""

    def __init__(self, message: str, seconds: float = 5) -> None:
        super().__init__(message)
        self.seconds = seconds


class NeedsInputError(Exception):
    """The work stops until a person answers."""
