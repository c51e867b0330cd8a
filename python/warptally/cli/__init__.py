"""The `warptally` command: its entry point, and the exit status of every way it can end."""

import gc
import os
import signal
import sys
from collections.abc import Sequence

from warptally.cli.terminal import notice, progress

BAD_INPUT = 2
INTERRUPTED = 128 + signal.SIGINT


class _WithoutPandas:
    """PyArrow would import pandas to look at any list, which takes longer than a small file."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command line on `arguments` (by default, the process's) and returns its status."""
    if arguments is None:
        sys.meta_path.insert(0, _WithoutPandas)
        # Imports and results make many objects and no garbage, which is slow to search for often.
        gc.set_threshold(100_000)
        # As an exception, it lets the drafts of output files be removed.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        from warptally.cli.commands import app

        app(arguments, prog_name="warptally")
    except (SystemExit, KeyboardInterrupt) as ending:
        # Once Typer is running, it turns Ctrl-C into an exit.
        status = int(ending.code or 0) if isinstance(ending, SystemExit) else INTERRUPTED
        if status == INTERRUPTED:
            notice("interrupted")
        return status
    except MemoryError as error:
        notice(f"error: out of memory. {error}".strip())
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        notice(f"error: {place}{error.strerror or error}")
        _drop_unwritable_output()
    except (ValueError, TypeError, OverflowError, RuntimeError) as error:
        notice(f"error: {error}")
    finally:
        progress.end()
    return BAD_INPUT


def _drop_unwritable_output() -> None:
    """Python flushes again as it exits, and would report a full disk a second time."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
