"""Result files, which appear whole or not at all and never replace an input."""

import csv
import io
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from warptally.cli.numerals import is_number
from warptally.cli.source import STANDARD_INPUT

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
TEXT_PREFIX = "'"  # what spreadsheets take to mean "this is text"
# CSV under one of these names would mislead whatever opens it.
OTHER_FORMATS = {".arrow", ".gz", ".jpeg", ".jpg", ".json", ".npz", ".parquet", ".png", ".xlsx"}


@dataclass(frozen=True)
class Output:
    """One result, as an array for `.npy` and as a header and rows for CSV."""

    array: NDArray[Any]
    header: Sequence[str]
    rows: Callable[[], Iterable[Iterable[object]]]


def check_outputs(outputs: Sequence[Path], inputs: Iterable[Path]) -> None:
    """Refuses, before the work starts, the paths that could not or must not be written."""
    sources = [Path("/dev/stdin") if path == STANDARD_INPUT else path for path in inputs]
    for index, path in enumerate(outputs):
        target = path.resolve()
        if path == STANDARD_INPUT or (path.exists() and not path.is_file()):
            problem = "it is not a regular file"
        elif any(_same_file(path, source) for source in sources):
            problem = "it is an input"
        elif _same_file(path, Path("/dev/stdout")):
            problem = "it is standard output"
        elif target in (other.resolve() for other in outputs[:index]):
            problem = "two options name it"
        elif path.suffix.lower() in OTHER_FORMATS:
            problem = "results are written as CSV or .npy"
        elif not target.parent.is_dir():
            problem = "its folder does not exist"
        elif not all(os.access(p, os.W_OK) for p in (target, target.parent) if p.exists()):
            problem = "permission denied"
        else:
            continue
        raise ValueError(f"cannot write {path}: {problem}")


def write_outputs(outputs: Mapping[Path, Output]) -> None:
    """Writes every file beside its target, and only then gives each its name."""
    drafts: dict[Path, Path] = {}
    try:
        for path, output in outputs.items():
            target = path.resolve()
            drafts[target] = target.with_name(f".warptally-{secrets.token_hex(8)}")
            try:
                with drafts[target].open("xb") as file:
                    if target.exists():
                        shutil.copymode(target, drafts[target])
                    _write(file, output, as_array=path.suffix.lower() == ".npy")
                    file.flush()
                    os.fsync(file.fileno())
            except OSError as error:
                raise ValueError(f"cannot write {path}: {error.strerror or error}") from error
        for target, draft in drafts.items():
            draft.replace(target)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def inert_cell(cell: str) -> str:
    """`cell`, marked as text if a spreadsheet would run it as a formula."""
    return TEXT_PREFIX + cell if cell.startswith(FORMULA_STARTS) and not is_number(cell) else cell


def inert_name(name: str) -> str:
    """A name that is a number is marked too, or the header would be read back as data."""
    return TEXT_PREFIX + name if is_number(name) else inert_cell(name)


def _write(file: BinaryIO, output: Output, *, as_array: bool) -> None:
    if as_array:
        np.save(file, output.array)
        return
    text = io.TextIOWrapper(file, "utf-8", newline="")
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(inert_name, output.header))
    writer.writerows(output.rows())
    text.detach()


def _same_file(a: Path, b: Path) -> bool:
    return a.exists() and b.exists() and a.samefile(b)
