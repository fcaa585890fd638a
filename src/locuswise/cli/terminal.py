"""What the user sees: progress and notes on standard error, findings on standard output."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from locuswise.progress import Advance, listening

if TYPE_CHECKING:
    from locuswise.reporting.results import Results

_NOTES_ON_A_SCREEN = 15
# Names come from users' files, and must not send commands to the terminal.
_PRINTABLE = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"}


def show_progress() -> AbstractContextManager[None]:
    """Bars on a terminal; in a log, a line for each stage."""
    return progress_bars() if sys.stderr.isatty() else _progress_lines()


@contextmanager
def progress_bars() -> Iterator[None]:
    """Draw a bar on standard error for each stage of the work inside the block."""
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        bars.console.show_cursor()  # Ctrl-C would leave a hidden cursor hidden

        @contextmanager
        def bar(label: str, steps: int | None) -> Iterator[Advance]:
            task = bars.add_task(label.translate(_PRINTABLE), total=steps)
            try:
                yield lambda: bars.advance(task)
            finally:
                bars.remove_task(task)

        with listening(bar):
            yield


def _progress_lines() -> AbstractContextManager[None]:
    seen = set()

    @contextmanager
    def line(label: str, steps: int | None) -> Iterator[Advance]:
        if label not in seen:
            seen.add(label)
            print(f"{label}...".translate(_PRINTABLE), file=sys.stderr)
        yield lambda: None

    return listening(line)


def show_outcome(outcome: "Results | Sequence[Path]") -> None:
    """Print a result's notes and findings, or the names of the files that a command wrote."""
    if isinstance(outcome, Sequence):
        lines = [f"Wrote {path}" for path in outcome]
    else:
        notes = [_with_count(note["message"], note["count"]) for note in outcome.record["notes"]]
        if sys.stderr.isatty() and len(notes) > _NOTES_ON_A_SCREEN:
            notes[_NOTES_ON_A_SCREEN - 1 :] = [f"{len(notes) - _NOTES_ON_A_SCREEN + 1:,} more notes are in run.json."]
        for note in notes:
            print(f"note: {note}".translate(_PRINTABLE), file=sys.stderr)
        lines = [outcome.whereabouts(), *outcome.record["summary"]]
    print("\n".join(lines).translate(_PRINTABLE), flush=True)


def show_error(message: str) -> None:
    print(f"error: {message}".translate(_PRINTABLE), file=sys.stderr)


def _with_count(message: str, count: int | None) -> str:
    return message if count is None or f"{count:,}" in message.split() else f"{message.rstrip('.')} ({count:,})"
