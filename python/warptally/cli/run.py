"""What every command does before and after its own work, and the options for that."""

import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from warptally.cli import options
from warptally.cli.device import choose_device
from warptally.cli.formats import open_table
from warptally.cli.outputs import (
    PICTURES,
    TABLES,
    Writer,
    check_outputs,
    columns_writer,
    write_outputs,
)
from warptally.cli.report import Report
from warptally.cli.table import ReadOptions, Table
from warptally.cli.terminal import progress

Where = dict[str, Any]  # the library's `device` and `threads`


@dataclass(frozen=True)
class Run:
    output: options.Output = None
    plot: options.Plot = None
    as_json: options.Json = False
    device: options.Device = "auto"
    threads: options.Threads = None
    decimal: options.Decimal = None
    thousands: options.Thousands = None
    delimiter: options.Delimiter = None
    encoding: options.Encoding = "utf-8"
    skip_rows: options.SkipRows = None
    header: options.Header = None

    def check_outputs(
        self, *inputs: Path | None, others: Sequence[tuple[Path | None, frozenset[str]]] = ()
    ) -> None:
        wanted = [(self.output, TABLES), (self.plot, PICTURES), *others]
        check_outputs([(path, kinds) for path, kinds in wanted if path], filter(None, inputs))

    def open(self, path: Path, *, any_letters: bool = False) -> AbstractContextManager[Table]:
        reading = ReadOptions(
            self.decimal, self.thousands, self.delimiter, self.encoding, self.skip_rows, self.header
        )
        threads = self.threads or len(os.sched_getaffinity(0))
        return open_table(path, reading, threads, any_letters=any_letters)

    def where(self, work: int = 0) -> Where:
        """Totals give no `work`, since reading a file takes far longer than they do."""
        return {"device": choose_device(self.device, work, self.threads), "threads": self.threads}

    def deliver(
        self, report: Report, where: Where, others: Mapping[Path, Writer] | None = None
    ) -> None:
        files = dict(others or {})
        if self.output:
            files[self.output] = columns_writer(self.output, report.table())
        if self.plot:
            from warptally.cli.plots import plot_writer

            files[self.plot] = plot_writer(self.plot, report.draw)
        write_outputs(files)
        progress.end()
        report.print(where["device"], as_json=self.as_json)


def with_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of a Run in place of the command's first parameter."""
    own = list(inspect.signature(command).parameters.values())[1:]
    shared = inspect.signature(Run).parameters

    @functools.wraps(command)
    def call(**given: Any) -> None:
        command(Run(**{name: given.pop(name) for name in shared}), **given)

    parameters = [*own, *shared.values()]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call
