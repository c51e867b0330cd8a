"""The arguments that are not particular to one command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Context, Option

from warptally.cli.records import WHITESPACE

CHARACTER_NAMES = {"tab": "\t", "\\t": "\t", "space": WHITESPACE}


def output(what: str, more: str = "") -> Any:
    return Option(metavar="OUT", readable=False, help=f"Write {what}, as CSV or .npy{more}.")


def _delimiter(value: str | None) -> str | None:
    value = CHARACTER_NAMES.get(value or "", value)
    if value is not None and (len(value) != 1 or value in '"\r\n' or value.isalnum()):
        raise BadParameter("give one punctuation mark, 'tab' or 'space'")
    return value


def _mark(context: Context, value: str | None, allowed: tuple[str, ...]) -> str | None:
    value = CHARACTER_NAMES.get(value or "", value)
    if value is not None and value not in allowed:
        raise BadParameter(f"give one of {' '.join(map(repr, allowed))}")
    if value and value in (context.params.get("decimal"), context.params.get("thousands")):
        raise BadParameter("--decimal and --thousands must differ")
    return value


def _decimal(context: Context, value: str | None) -> str | None:
    return _mark(context, value, (".", ","))


def _thousands(context: Context, value: str | None) -> str | None:
    return _mark(context, value, (".", ",", " ", "'"))


File = Annotated[
    Path,
    Argument(
        metavar="FILE",
        help="A table (text, Parquet or Arrow), a .npy array, an image, sequences, or - for stdin.",
    ),
]
Columns = Annotated[
    str | None,
    Option(metavar="A,B", help="Names, or positions from 1. By default, the numeric columns."),
]
Weights = Annotated[str | None, Option(metavar="W", help="The column of the rows' weights.")]
Device = Annotated[
    str, Option(metavar="NAME", help="cpu, cuda, cuda:N, or auto: a GPU if the job is big.")
]
Threads = Annotated[
    int | None, Option(metavar="N", min=1, help="CPU threads. By default, one for each core.")
]
Output = Annotated[Path | None, output("the table of results")]
Plot = Annotated[
    Path | None,
    Option(metavar="OUT.png", readable=False, help="Draw the results, as .png, .svg or .pdf."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Decimal = Annotated[
    str | None, Option(metavar="MARK", callback=_decimal, help="The decimal mark: . or ,")
]
Thousands = Annotated[
    str | None,
    Option(metavar="MARK", callback=_thousands, help="The thousands mark: , . ' or space."),
]
Delimiter = Annotated[
    str | None,
    Option(metavar="MARK", callback=_delimiter, help="Between cells: a mark, tab or space."),
]
Encoding = Annotated[str, Option(metavar="NAME", help="The text's encoding, such as cp1252.")]
SkipRows = Annotated[int | None, Option(metavar="N", min=0, help="Lines above the table.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the first row holds names.")
]
