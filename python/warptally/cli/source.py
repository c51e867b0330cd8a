"""Opens FILE, and hands it to the reader for its kind."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import cast

import numpy as np

from warptally.cli.array_table import ArrayTable
from warptally.cli.table import ReadOptions, Table

STANDARD_INPUT = Path("-")
GZIP_SIGNATURE = b"\x1f\x8b"
NPY_SIGNATURE = b"\x93NUMPY"
UNREAD_KINDS = {
    "an image": (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*"),
    "a Parquet file": (b"PAR1\x15",),
    "an Arrow file": (b"ARROW1\0", b"\xff\xff\xff\xff"),
    "a workbook or a zip archive": (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"),
    "compressed, but not with gzip": (b"\xfd7zXZ", b"BZh91AY", b"\x28\xb5\x2f\xfd"),
}


@contextmanager
def open_table(path: Path, options: ReadOptions) -> Iterator[Table]:
    """The table in `path`. Its first bytes decide its kind, since a pipe has no name to go by."""
    name = "standard input" if path == STANDARD_INPUT else str(path)
    with ExitStack() as stack:
        try:
            table = _read(path, name, options, stack)
        except UnicodeError as error:
            raise ValueError(
                f"{name} is neither a .npy array nor {options.encoding} text; "
                "for other text, give its --encoding, such as cp1252 or utf-16"
            ) from error
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{name} is damaged: {error}") from error
        yield table


def _read(path: Path, name: str, options: ReadOptions, stack: ExitStack) -> Table:
    piped = path == STANDARD_INPUT
    if piped and sys.stdin is None:
        raise ValueError("standard input is closed")
    stream = cast(
        io.BufferedReader, sys.stdin.buffer if piped else stack.enter_context(path.open("rb"))
    )
    zipped = stream.peek(1).startswith(GZIP_SIGNATURE)
    if zipped:
        stream = cast(io.BufferedReader, stack.enter_context(gzip.GzipFile(fileobj=stream)))
    start = stream.peek(16)
    for kind, signatures in UNREAD_KINDS.items():
        if start.startswith(signatures):
            raise ValueError(f"{name} is {kind}; warptally reads text tables and .npy arrays")
    if start.startswith(NPY_SIGNATURE):
        mappable = path.is_file() and not piped and not zipped
        try:
            array = np.load(path, "r") if mappable else np.load(io.BytesIO(stream.read()))
        except Exception as error:  # A damaged header fails in any of Python's own parsers.
            raise ValueError(f"{name} cannot be read as an array of numbers: {error}") from error
        return ArrayTable(name, array)

    from warptally.cli.text_table import open_text_table

    try:
        text = io.TextIOWrapper(stream, options.encoding)
    except LookupError as error:
        raise ValueError(f"--encoding {options.encoding} is not a text encoding") from error
    return stack.enter_context(open_text_table(name, text, options))
