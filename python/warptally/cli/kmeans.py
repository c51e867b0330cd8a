"""`warptally kmeans`."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from typer import Option

import warptally as wt
from warptally.cli import options
from warptally.cli.cluster_rows import Problem, Request, prepare
from warptally.cli.display import aligned, in_full, key_cells, print_table
from warptally.cli.image_table import ImageTable
from warptally.cli.outputs import TABLES, Writer, inert_cell, table_writer
from warptally.cli.report import NamedColumns, Report
from warptally.cli.run import Run
from warptally.cli.selection import Selection
from warptally.cli.table import Table
from warptally.cli.terminal import counted, notice, progress

EXAMPLE = "warptally kmeans places.csv -k 20 --columns longitude,latitude --plot clusters.png"
METRICS = ("euclidean", "cosine", "hamming", "categorical")
SEEDINGS = ("k-means++", "random", "spaced")


def kmeans(
    run: Run,
    file: options.File,
    k: Annotated[int, Option("-k", metavar="K", min=1, help="The number of clusters.")],
    columns: options.Columns = None,
    weights: options.Weights = None,
    metric: Annotated[
        str | None, Option(metavar="M", help=f"{', '.join(METRICS)}. By default, what suits FILE.")
    ] = None,
    standardize: Annotated[
        bool, Option("--standardize", help="Cluster each column's z-scores.")
    ] = False,
    symbol_width: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Read N characters of a sequence as one symbol."),
    ] = None,
    init: Annotated[
        str, Option(metavar="NAME|FILE", help=f"{', '.join(SEEDINGS)}, or a file of K centres.")
    ] = "k-means++",
    seed: Annotated[int, Option(metavar="S", min=0, help="Seeds the first centres.")] = 0,
    max_iter: Annotated[int, Option(metavar="N", min=0, help="The most iterations.")] = 300,
    tol: Annotated[
        float, Option(metavar="T", min=0, help="Stop when at most this share of the rows moves.")
    ] = 1e-3,
    n_init: Annotated[int, Option(metavar="N", min=1, help="Keep the best of N seeds.")] = 1,
    labels: Annotated[
        Path | None, options.output("each row's cluster", ", or a picture as .png")
    ] = None,
    centers: Annotated[Path | None, options.output("the centres")] = None,
    representatives: Annotated[Path | None, options.output("each cluster's central row")] = None,
) -> None:
    """Cluster the rows of FILE with exact k-means."""
    init_file = None if init in SEEDINGS else Path(init)
    if init_file and not init_file.exists():
        raise ValueError(f"--init {init} is neither a file nor one of {', '.join(SEEDINGS)}")
    if metric not in (None, *METRICS):
        raise ValueError(f"--metric {metric} is not one of {', '.join(METRICS)}")
    others = [(labels, TABLES | {".png"}), (centers, TABLES), (representatives, TABLES)]
    run.check_outputs(file, init_file, others=others)
    request = Request(k, columns, weights, metric, standardize, symbol_width, init_file)
    with run.open(file, any_letters=True) as table:
        image = table if isinstance(table, ImageTable) and not (columns or weights) else None
        paints = labels is not None and labels.suffix.lower() == ".png"
        if paints and image is None:
            raise ValueError(
                f"cannot write {labels}: labels are CSV or .npy, unless FILE is a whole image"
            )
        problem = prepare(table, request)
        rows, where = problem.selection, run.where(k * problem.work)

        def show_progress(iteration: int, moved: int) -> None:
            text = f"iteration {iteration}: {counted(moved, 'row')} moved"
            progress.show(text, iteration / max(max_iter, 1))

        with warnings.catch_warnings(action="always", category=UserWarning):
            warnings.showwarning = lambda message, *_: notice(str(message))
            fit = wt.kmeans(
                problem.rows,
                k,
                metric=problem.metric,
                init=init if problem.start is None else problem.start,
                weights=rows.weights,
                max_iter=max_iter,
                tol=tol,
                n_init=n_init,
                seed=seed,
                callback=show_progress if progress.is_watched else None,
                **where,
            )
        names, found = rows.column_names, problem.restore(fit.centers)
        files: dict[Path, Writer] = {}
        if labels and image and paints:
            files[labels] = lambda file: image.write_painted(file, found, fit.labels)
        elif labels:
            files[labels] = _labels(labels, rows, fit.labels)
        if centers:
            files[centers] = table_writer(
                centers, lambda: found, names, found.reshape(k, -1).tolist
            )
        if representatives:
            central = wt.representatives(problem.rows, fit.centers, metric=problem.metric, **where)
            central = rows.table_rows(central)
            files[representatives] = _representatives(representatives, table, central)
        report = _Clusters(len(rows.values), rows.skipped_rows, names, problem, fit, found, image)
        run.deliver(report, where, files)


@dataclass(frozen=True)
class _Clusters(Report):
    problem: Problem
    fit: wt.KMeansFit
    centers: NDArray[Any]  # in the file's own terms
    image: ImageTable | None

    def results(self) -> dict[str, Any]:
        return {
            "metric": self.problem.metric,
            "centers": self.centers.tolist(),
            "counts": self.fit.counts.tolist(),
            "inertia": self.fit.inertia,
            "moved": self.fit.moved,
            "converged": self.fit.converged,
        }

    def table(self) -> NamedColumns:
        k = len(self.centers)
        coordinates = zip(self.columns, self.centers.reshape(k, -1).T.tolist(), strict=True)
        return [("cluster", range(k)), *coordinates, ("rows", self.fit.counts.tolist())]

    def show(self) -> None:
        (_, clusters), *coordinates, (_, counts) = self.table()
        as_cells = aligned if self.centers.dtype.kind == "f" else key_cells
        values = [(name, as_cells(column)) for name, column in coordinates]
        labels, sizes = [("cluster", key_cells(clusters))], [("rows", in_full(counts))]
        print_table(labels, values, sizes, counts, "--centers")
        print(
            f"\n{counted(self.rows, 'row')} in {counted(len(clusters), 'cluster')}, "
            f"{'converged' if self.fit.converged else 'not converged'} after "
            f"{counted(self.fit.n_iter, 'iteration')}\ninertia {self.fit.inertia:.10g}, ",
            end="",
        )

    def draw(self, figure: Any) -> None:
        from warptally.cli import plots

        problem, fit = self.problem, self.fit
        if self.image:
            plots.palette(figure, self.image.colours(self.centers), fit.counts)
        elif problem.metric == "euclidean" and len(self.columns) <= 2:
            plots.clusters(figure, self.columns, problem.selection.values, fit.labels, self.centers)
        else:
            plots.clusters(
                figure, self.columns, problem.rows, fit.labels, fit.centers, problem.spread
            )


def _labels(path: Path, rows: Selection, labels: NDArray[np.int32]) -> Writer:
    padded = np.full(len(rows.used), -1, labels.dtype)
    padded[rows.used] = labels
    return table_writer(
        path, lambda: padded, ["cluster"], lambda: ([i if i >= 0 else ""] for i in map(int, padded))
    )


def _representatives(path: Path, table: Table, central: NDArray[np.int64]) -> Writer:
    def rows() -> Iterator[list[object]]:
        cells = iter(table.cells(central[central >= 0].tolist()))
        for cluster, row in enumerate(central.tolist()):
            if row < 0:
                yield [cluster, "", *[""] * len(table.column_names)]
            else:
                yield [cluster, row, *map(inert_cell, next(cells))]

    return table_writer(path, lambda: central, ["cluster", "row", *table.column_names], rows)
