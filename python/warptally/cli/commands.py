"""The list of commands."""

from typer import Typer

import warptally as wt
from warptally.cli.kmeans import kmeans

app = Typer(
    help="Exact k-means, with the same bits on every CPU and GPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(kmeans)


@app.command()
def info() -> None:
    """Show the version, the usable devices and the CPU's vector target."""
    print(f"version        {wt.__version__}")
    print(f"devices        {', '.join(wt.devices())}")
    print(f"vector target  {wt.vector_target()}", flush=True)
