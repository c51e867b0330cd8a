"""The list of commands."""

from typer import Typer

import warptally as wt
from warptally.cli import count, hist, kmeans, sums
from warptally.cli.run import with_run_options

app = Typer(
    help="Exact sums, counts, histograms and k-means, with the same bits on every CPU and GPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _example(line: str) -> str:
    return f"\b\nExample:\n  {line}"  # the first character keeps it from being wrapped


app.command("sum", epilog=_example(sums.EXAMPLE))(with_run_options(sums.total))
app.command(epilog=_example(count.EXAMPLE))(with_run_options(count.count))
app.command(epilog=_example(hist.EXAMPLE))(with_run_options(hist.hist))
app.command(epilog=_example(kmeans.EXAMPLE))(with_run_options(kmeans.kmeans))


@app.command(epilog=_example("warptally info"))
def info() -> None:
    """Show the version, the usable devices and the CPU's vector target."""
    print(f"version        {wt.__version__}")
    print(f"devices        {', '.join(wt.devices())}")
    print(f"vector target  {wt.vector_target()}", flush=True)
