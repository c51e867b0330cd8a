"""FASTA, FASTQ, or plain lines of letters or bits, as a table with one column."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warptally.cli.source import Source
from warptally.cli.table import Batch, Form, ReadOptions, Table
from warptally.cli.terminal import counted, progress, quoted

COLUMN_NAME = "sequence"
BITS, LETTERS, BASES = "[01]{21,}", "[A-Za-z]+", "(?i:[ACGTUN]{8,})"
SAMPLE_LINES = 100
BATCH_CHARACTERS = 1 << 22
MOST_SYMBOLS = 256


def open_sequences(
    source: Source, options: ReadOptions, *, any_letters: bool
) -> "SequenceTable | None":
    """Unless `any_letters`, lines of letters that are not DNA are left to be a column of words."""
    with source.text(options) as text:
        top = list(islice(filter(None, map(str.strip, text)), SAMPLE_LINES))
    if len(top) > 1 and top[0].startswith(">") and re.fullmatch(r"[A-Za-z*.\s-]+|[01]+", top[1]):
        return SequenceTable(source, options, "fasta")
    if len(top) > 2 and top[0].startswith("@") and top[2].startswith("+"):
        return SequenceTable(source, options, "fastq")
    pattern = f"{BITS}|{LETTERS if any_letters else BASES}|{COLUMN_NAME}"
    # A stray line is an error to name, and does not make the file a table.
    is_plain = 2 * sum(bool(re.fullmatch(pattern, line)) for line in top) > max(len(top), 1)
    has_heading = is_plain and not any_letters and not re.fullmatch(pattern, top[0])
    return SequenceTable(source, options, None) if not has_heading and is_plain else None


class SequenceTable(Table):
    def __init__(self, source: Source, options: ReadOptions, file_format: str | None) -> None:
        self.name, self.column_names = source.name, [COLUMN_NAME]
        self._source, self._options, self._format = source, options, file_format

    def numeric_columns(self) -> list[int]:
        return []

    def batches(self, numeric: Sequence[int], keys: Sequence[int], form: Form) -> Iterator[Batch]:
        if numeric:
            raise ValueError(f"{self.name} holds sequences, not numbers")
        sequences = self._sequences()
        for sequence in sequences:
            progress.show(f"reading {self.name}", self._source.share_read())
            some = [sequence, *islice(sequences, BATCH_CHARACTERS // (len(sequence) + 50))]
            yield Batch(len(some), [], [some])

    def cells(self, rows: Sequence[int]) -> list[list[str]]:
        wanted = set(rows)
        found = {row: text for row, text in enumerate(self._sequences()) if row in wanted}
        return [[found[row]] for row in rows]

    def place(self, row: int) -> str:
        starts = (
            number
            for index, (number, line) in enumerate(self._lines())
            if {"fasta": line.startswith(">"), "fastq": index % 4 == 1, None: True}[self._format]
        )
        return f"{self.name}, line {next(islice(starts, row, None))}"

    def characters(self) -> NDArray[np.uint8]:
        """A row for each sequence."""
        sequences = list(self._sequences())
        length = Counter(map(len, sequences)).most_common(1)[0][0]
        is_bits = 2 * sum(not text.strip("01") for text in sequences[:SAMPLE_LINES]) > min(
            len(sequences), SAMPLE_LINES
        )
        stray = re.compile("[^01]" if is_bits else "[^A-Z*.-]")
        for row, text in enumerate(sequences):
            if len(text) != length or not text:
                problem = f"has {counted(len(text), 'character')}, but most have {length:,}"
            elif found := stray.search(text):
                problem = f"has {quoted(found[0])} at position {found.start() + 1}"
            else:
                continue
            raise ValueError(f"{self.place(row)}: the sequence {problem}")
        return np.frombuffer("".join(sequences).encode(), np.uint8).reshape(-1, length)

    def _lines(self) -> Iterator[tuple[int, str]]:
        """Those that hold anything, with their numbers, less a header such as we write."""
        with self._source.text(self._options) as text:
            numbered = enumerate(map(str.strip, text), 1 + (self._options.skip_rows or 0))
            filled = ((number, line) for number, line in numbered if line)
            header = self._options.header
            for first in islice(filled, 1):
                if not (first[1] == COLUMN_NAME if header is None else header):
                    yield first
            yield from filled

    def _sequences(self) -> Iterator[str]:
        if self._format is None:
            yield from (line.upper() for _, line in self._lines())
            return
        import dnaio

        reader = dnaio.FastaReader if self._format == "fasta" else dnaio.FastqReader
        try:
            with self._source.text(self._options) as text:
                records = reader(io.BufferedReader(_Ascii(text)))
                yield from ("".join(record.sequence.split()).upper() for record in records)
        except dnaio.FileFormatError as error:
            raise ValueError(f"{self.name}: {error}") from error


class _Ascii(io.RawIOBase):
    """Decoded text as dnaio takes it. Only the names can lose anything."""

    def __init__(self, text: io.TextIOBase) -> None:
        self._text = text

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._text.read(len(buffer)).encode("ascii", "replace")
        buffer[: len(data)] = data
        return len(data)


class Alphabet:
    """The symbols of some sequences, each `width` characters long, in sorted order."""

    def __init__(self, characters: Sequence[NDArray[np.uint8]], width: int) -> None:
        length = characters[0].shape[1]
        if length % width:
            raise ValueError(
                f"--symbol-width {width} does not divide the sequences' length, {length}"
            )
        self._width = width
        # Big-endian integers sort as their characters do, and far more quickly.
        self._type = np.dtype(f">u{width}" if width in (1, 2, 4, 8) else f"S{width}")
        in_each = [np.unique(some.view(self._type)) for some in characters]
        self._symbols = np.unique(np.concatenate(in_each))
        if len(self._symbols) > MOST_SYMBOLS:
            raise ValueError(
                f"--symbol-width {width} gives {len(self._symbols):,} different symbols, "
                f"and the most is {MOST_SYMBOLS}"
            )

    def encode(self, characters: NDArray[np.uint8]) -> NDArray[np.uint8]:
        if self._width == 1:  # a table needs no index for each character
            codes = np.zeros(256, np.uint8)
            codes[self._symbols] = np.arange(len(self._symbols))
            return codes[characters]
        return np.searchsorted(self._symbols, characters.view(self._type)).astype(np.uint8)

    def decode(self, codes: NDArray[Any]) -> list[str]:
        symbols = self._symbols[codes.astype(np.uint8)].astype(self._type)
        return [row.tobytes().decode() for row in symbols]
