import threading
from contextlib import contextmanager

import pytest

from tests.stand_in import StandIn, by_hash

ANSWERS_BEFORE_HOLDING = 5


class HoldingLLM(StandIn):
    def __init__(self):
        super().__init__(answer=self._answer)
        self.holding, self._released = threading.Event(), threading.Event()
        self._released.set()
        self._allowed = 0

    def _answer(self, chat):
        self._allowed -= 1
        if self._allowed < 0 and not self._released.is_set():
            self.holding.set()
            self._released.wait()
        return by_hash(chat)

    @contextmanager
    def held(self):
        """Answers a few more questions, and then none until the block ends."""
        self._allowed = ANSWERS_BEFORE_HOLDING
        self.holding.clear()
        self._released.clear()
        try:
            yield
        finally:
            self._released.set()


@pytest.fixture(scope="module")
def llm():
    with HoldingLLM() as stand_in:
        yield stand_in
