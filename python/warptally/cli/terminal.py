"""Text on its way to a terminal."""

import sys
from collections.abc import Sequence

LONGEST_QUOTE = 60
LONGEST_LIST = 20


def printable(text: str) -> str:
    """`text` with its control characters spelled out, so that a file cannot drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def notice(message: str) -> None:
    print(f"warptally: {printable(message)}", file=sys.stderr)


def quoted(text: str) -> str:
    return f'"{text[:LONGEST_QUOTE]}{"..." if len(text) > LONGEST_QUOTE else ""}"'


def listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - LONGEST_LIST:,} more" if len(names) > LONGEST_LIST else ""
    return ", ".join(map(quoted, names[:LONGEST_LIST])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
