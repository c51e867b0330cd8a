"""Text on its way to a terminal."""

import sys
import time
from collections.abc import Sequence
from typing import Any

LONGEST_QUOTE = 60
LONGEST_LIST = 20


def printable(text: str) -> str:
    """`text` with its control characters spelled out, so that a file cannot drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class Progress:
    """One bar on standard error, if that is a terminal and the work turns out to be long."""

    DELAY_SECONDS = 0.5

    def __init__(self) -> None:
        self._since: float | None = None
        self._bar: Any = None

    @property
    def is_watched(self) -> bool:
        return sys.stderr is not None and sys.stderr.isatty()

    def show(self, text: str, share: float | None) -> None:
        self._since = self._since or time.monotonic()
        if time.monotonic() - self._since < self.DELAY_SECONDS or not self.is_watched:
            return
        if self._bar is None:
            from rich import console, progress

            columns = (
                progress.BarColumn(),
                progress.TimeElapsedColumn(),
                progress.TextColumn("{task.description}", markup=False),
            )
            self._bar = progress.Progress(
                *columns,
                console=console.Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._bar.add_task("", total=None if share is None else 1)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=printable(text), completed=share)

    def end(self) -> None:
        if self._bar is not None:
            self._bar.stop()
        self._bar = None


progress = Progress()


def notice(message: str) -> None:
    progress.end()
    if sys.stderr is not None:  # or print() would write to standard output
        print(f"warptally: {printable(message)}", file=sys.stderr)


def quoted(text: str) -> str:
    return f'"{text[:LONGEST_QUOTE]}{"..." if len(text) > LONGEST_QUOTE else ""}"'


def listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - LONGEST_LIST:,} more" if len(names) > LONGEST_LIST else ""
    return ", ".join(map(quoted, names[:LONGEST_LIST])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
