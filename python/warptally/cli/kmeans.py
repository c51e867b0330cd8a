"""`warptally kmeans`."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from typer import Option

import warptally as wt
from warptally.cli import options
from warptally.cli.device import choose_device
from warptally.cli.outputs import Output, check_outputs, inert_cell, inert_name, write_outputs
from warptally.cli.report import digest, print_json
from warptally.cli.selection import Selection, select
from warptally.cli.source import open_table
from warptally.cli.table import ReadOptions, Table
from warptally.cli.terminal import counted, listed, notice, quoted

SEEDINGS = ("k-means++", "random", "spaced")


def kmeans(
    file: options.File,
    k: Annotated[int, Option("-k", metavar="K", min=1, help="The number of clusters.")],
    columns: options.Columns = None,
    weights: options.Weights = None,
    init: Annotated[
        str, Option(metavar="NAME|FILE", help=f"{', '.join(SEEDINGS)}, or a file of K centres.")
    ] = "k-means++",
    seed: Annotated[int, Option(metavar="S", min=0, help="Seeds the first centres.")] = 0,
    max_iter: Annotated[int, Option(metavar="N", min=0, help="The most iterations.")] = 300,
    tol: Annotated[
        float, Option(metavar="T", min=0, help="Stop when at most this share of the rows moves.")
    ] = 1e-3,
    n_init: Annotated[int, Option(metavar="N", min=1, help="Keep the best of N seeds.")] = 1,
    labels: Annotated[Path | None, options.output("each row's cluster")] = None,
    centers: Annotated[Path | None, options.output("the centres")] = None,
    representatives: Annotated[Path | None, options.output("each cluster's central row")] = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    as_json: options.Json = False,
    decimal: options.Decimal = None,
    thousands: options.Thousands = None,
    delimiter: options.Delimiter = None,
    encoding: options.Encoding = "utf-8",
    skip_rows: options.SkipRows = None,
    header: options.Header = None,
) -> None:
    """Cluster the rows of FILE with exact k-means."""
    init_file = None if init in SEEDINGS else Path(init)
    if init_file and not init_file.exists():
        raise ValueError(f"--init {init} is neither a file nor one of {', '.join(SEEDINGS)}")
    check_outputs(
        [path for path in (labels, centers, representatives) if path],
        [path for path in (file, init_file) if path],
    )
    reading = ReadOptions(decimal, thousands, delimiter, encoding, skip_rows, header)
    with open_table(file, reading) as table:
        rows = select(table, columns, weights)
        if k > len(rows.values):
            raise ValueError(f"-k {k} is more than the {counted(len(rows.values), 'usable row')}")
        start = _read_centers(init_file, rows.column_names, k) if init_file else init
        device = choose_device(device, rows.values.size * k, threads)
        with warnings.catch_warnings(action="always", category=UserWarning):
            warnings.showwarning = lambda message, *_: notice(str(message))
            fit = wt.kmeans(
                rows.values,
                k,
                init=start,
                weights=rows.weights,
                max_iter=max_iter,
                tol=tol,
                n_init=n_init,
                seed=seed,
                device=device,
                threads=threads,
            )
        outputs = {}
        if labels:
            outputs[labels] = _labels(rows, fit.labels)
        if centers:
            outputs[centers] = Output(fit.centers, rows.column_names, fit.centers.tolist)
        if representatives:
            central = wt.representatives(rows.values, fit.centers, device=device, threads=threads)
            outputs[representatives] = _representatives(table, rows.table_rows(central))
        write_outputs(outputs)

    results: dict[str, Any] = {
        "metric": "euclidean",
        "centers": fit.centers.tolist(),
        "counts": fit.counts.tolist(),
        "inertia": fit.inertia,
        "moved": fit.moved,
        "converged": fit.converged,
    }
    if as_json:
        run = {"rows": len(rows.values), "skipped_rows": rows.skipped_rows}
        run_on = {"columns": rows.column_names, "device": device, "digest": digest(results)}
        print_json(run | run_on | results)
        return

    from warptally.cli.cluster_table import print_clusters

    summary = (
        f"{counted(len(rows.values), 'row')} in {counted(k, 'cluster')}, "
        f"{'converged' if fit.converged else 'not converged'} after "
        f"{counted(fit.n_iter, 'iteration')}\n"
        f"inertia {fit.inertia:.10g}, device {device}, digest {digest(results)}"
    )
    print_clusters(rows.column_names, results["centers"], results["counts"], summary)


def _read_centers(path: Path, names: list[str], k: int) -> NDArray[Any]:
    with open_table(path, ReadOptions()) as table:
        columns = _center_columns(table, names)
        centers, missing = table.numbers(columns)
        if missing is not None:
            raise ValueError(f"{table.place(int(missing.any(axis=1).argmax()))}: a cell is missing")
    if len(centers) != k:
        raise ValueError(f"--init {path} has {counted(len(centers), 'row')}, but -k is {k}")
    return centers


def _center_columns(table: Table, names: list[str]) -> list[int]:
    """The columns with these names if it has them all, and else its numeric ones in order."""
    wanted = list(map(inert_name, names))
    offered = list(map(inert_name, table.column_names)) if table.has_header else []
    namesakes = [
        [i for i, other in enumerate(offered) if other == name]
        or [i for i, other in enumerate(offered) if other.casefold() == name.casefold()]
        for name in wanted
    ]
    columns = [found[0] for found in namesakes if len(found) == 1]
    if len(set(columns)) == len(names):
        return columns
    columns = table.numeric_columns()
    if len(columns) != len(names):
        raise ValueError(
            f"--init {table.name} has {counted(len(columns), 'numeric column')}, "
            f"but needs one for each of {listed(names)}"
        )
    for name, column, found in zip(names, columns, namesakes, strict=True):
        if found and column not in found:
            raise ValueError(
                f"--init {table.name} has {quoted(name)} in another position, and not every "
                f"name matches; name its columns {listed(names)}, or put them in that order"
            )
    return columns


def _labels(rows: Selection, labels: NDArray[np.int32]) -> Output:
    padded = np.full(len(rows.used), -1, labels.dtype)
    padded[rows.used] = labels
    return Output(padded, ["cluster"], lambda: ([i if i >= 0 else ""] for i in map(int, padded)))


def _representatives(table: Table, central: NDArray[np.int64]) -> Output:
    def rows() -> Iterator[list[object]]:
        cells = iter(table.cells(central[central >= 0].tolist()))
        for cluster, row in enumerate(central.tolist()):
            if row < 0:
                yield [cluster, "", *[""] * len(table.column_names)]
            else:
                yield [cluster, row, *map(inert_cell, next(cells))]

    return Output(central, ["cluster", "row", *table.column_names], rows)
