"""A command's result, in each form that it can be given in."""

import hashlib
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

DIGEST_DIGITS = 16

NamedColumns = Sequence[tuple[str, Sequence[Any]]]


@dataclass(frozen=True)
class Report(ABC):
    rows: int  # those used
    skipped_rows: int
    columns: list[str]

    @abstractmethod
    def results(self) -> dict[str, Any]:
        """The keys of --json that the digest is of."""

    @abstractmethod
    def table(self) -> NamedColumns:
        """For --output."""

    @abstractmethod
    def show(self) -> None:
        """Prints it for people, up to where the device and the digest follow."""

    @abstractmethod
    def draw(self, figure: Any) -> None:
        """On a Matplotlib figure. Only this imports the library, which is slow to load."""

    def print(self, device: str, *, as_json: bool) -> None:
        results = self.results()
        # Each float prints as the shortest text that gives it back, so equal text is equal bits.
        encoder = json.JSONEncoder(allow_nan=False, sort_keys=True, separators=(",", ":"))
        try:
            text = encoder.encode(results)
        except ValueError:
            text = encoder.encode(results := _spell_out_non_finite(results))
        digest = hashlib.sha256(text.encode()).hexdigest()[:DIGEST_DIGITS]
        if as_json:
            run = {"rows": self.rows, "skipped_rows": self.skipped_rows, "columns": self.columns}
            print(json.dumps(run | {"device": device, "digest": digest} | results), flush=True)
        else:
            self.show()
            print(f"device {device}, digest {digest}", flush=True)


def _spell_out_non_finite(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, list):
        return list(map(_spell_out_non_finite, value))
    if isinstance(value, Mapping):
        return {key: _spell_out_non_finite(item) for key, item in value.items()}
    return value
