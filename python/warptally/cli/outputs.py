"""Result files, which appear whole or not at all and never replace an input."""

import csv
import io
import math
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from warptally.cli.numerals import is_number
from warptally.cli.source import STANDARD_INPUT

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
TEXT_PREFIX = "'"  # what spreadsheets take to mean "this is text"
# CSV under one of these names would mislead whatever opens it.
OTHER_FORMATS = {".arrow", ".gz", ".jpeg", ".jpg", ".json", ".npz", ".parquet", ".png", ".xlsx"}


TABLES, PICTURES = frozenset({".csv", ".npy"}), frozenset({".png", ".svg", ".pdf"})

Writer = Callable[[IO[bytes]], None]


def check_outputs(outputs: Sequence[tuple[Path, frozenset[str]]], inputs: Iterable[Path]) -> None:
    """Refuses, before the work starts, the paths that could not or must not be written.

    Each comes with the suffixes that it may have. CSV may have any that is not misleading.
    """
    sources = [Path("/dev/stdin") if path == STANDARD_INPUT else path for path in inputs]
    for index, (path, kinds) in enumerate(outputs):
        suffix = path.suffix.lower()
        target = path.resolve()
        if path == STANDARD_INPUT or (path.exists() and not path.is_file()):
            problem = "it is not a regular file"
        elif any(_same_file(path, source) for source in sources):
            problem = "it is an input"
        elif _same_file(path, Path("/dev/stdout")):
            problem = "it is standard output"
        elif target in (other.resolve() for other, _ in outputs[:index]):
            problem = "two options name it"
        elif suffix not in kinds and (".csv" not in kinds or suffix in OTHER_FORMATS | PICTURES):
            problem = (
                "results are written as CSV or .npy"
                if ".csv" in kinds
                else "a plot is .png, .svg or .pdf"
            )
        elif not target.parent.is_dir():
            problem = "its folder does not exist"
        elif not all(os.access(p, os.W_OK) for p in (target, target.parent) if p.exists()):
            problem = "permission denied"
        else:
            continue
        raise ValueError(f"cannot write {path}: {problem}")


def write_outputs(outputs: Mapping[Path, Writer]) -> None:
    """Writes every file beside its target, and only then gives each its name."""
    drafts: dict[Path, Path] = {}
    try:
        for path, write in outputs.items():
            target = path.resolve()
            drafts[target] = target.with_name(f".warptally-{secrets.token_hex(8)}")
            try:
                with drafts[target].open("xb") as file:
                    if target.exists():
                        shutil.copymode(target, drafts[target])
                    write(file)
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


def table_writer(
    path: Path,
    array: Callable[[], NDArray[Any]],
    header: Sequence[str],
    rows: Callable[[], Iterable[Iterable[object]]],
) -> Writer:
    """The array for a `.npy` file, and else CSV."""

    def write_csv(file: IO[bytes]) -> None:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(map(inert_name, header))
        writer.writerows(rows())
        text.detach()

    return (lambda file: np.save(file, array())) if path.suffix.lower() == ".npy" else write_csv


def columns_writer(path: Path, columns: Sequence[tuple[str, Sequence[Any]]]) -> Writer:
    """As `.npy`, they are the fields of a record array."""
    names = [name for name, _ in columns]

    def as_records() -> NDArray[Any]:
        arrays = [_as_field(column) for _, column in columns]
        fields = [
            name if names.count(name) == 1 else f"{name} {i + 1}" for i, name in enumerate(names)
        ]
        kinds = [(field, array.dtype) for field, array in zip(fields, arrays, strict=True)]
        return np.rec.fromarrays(arrays, kinds)

    def as_rows() -> Iterable[Iterable[object]]:
        inert = [
            [inert_cell(c) if isinstance(c, str) else c for c in column] for _, column in columns
        ]
        return zip(*inert, strict=True)

    return table_writer(path, as_records, names, as_rows)


def _as_field(values: Sequence[Any]) -> NDArray[Any]:
    """A missing number is NaN. Numbers that no one type holds are kept as text."""
    array = np.array([math.nan if value is None else value for value in values])
    whole = ((a, b) for a, b in zip(values, array.tolist(), strict=True) if isinstance(a, int))
    if array.dtype == object or any(given != kept for given, kept in whole):
        return np.array(["" if value is None else str(value) for value in values])
    return array


def _same_file(a: Path, b: Path) -> bool:
    return a.exists() and b.exists() and a.samefile(b)
