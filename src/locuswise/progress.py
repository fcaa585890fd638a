"""Progress events. The library announces its stages; whoever listens, such as the command line, draws them."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[], None]
Listener = Callable[[str, int | None], AbstractContextManager[Advance]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the stages that start inside the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def stage(label: str | None, steps: int | None = None) -> AbstractContextManager[Advance]:
    """Announce a stage, and yield a function to call after each of its steps. A stage with no label is silent."""
    listener = _listener.get()
    return listener(label, steps) if listener and label else nullcontext(lambda: None)
