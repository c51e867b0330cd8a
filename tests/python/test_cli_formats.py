"""Parquet, Arrow, images and sequences as input, and pictures as output."""

import gzip
import os
import pty
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
from PIL import Image

SALES = pa.table(
    {
        "shop": pa.array(["Nord", None, "Nord", "Süd"]).dictionary_encode(),
        "price": [Decimal("19.99"), Decimal("0.10"), Decimal("5.01"), None],
        "units": pa.array([2, 3, None, 1], pa.int16()),
    }
)
SALES_AS_TEXT = "shop,price,units\nNord,19.99,2\n,0.10,3\nNord,5.01,\nSüd,,1\n"
DNA = ["ACGTACGT", "ACGTACGA", "ACGTACGT", "TTTTTTTT"]
SEQUENCE_FILES = {
    "lines": "\r\n".join(DNA).lower() + "\r\n\r\n",
    "fasta": "".join(f">é {i}\n{text[:5]}\n{text[5:]}\n\n" for i, text in enumerate(DNA)),
    "fastq": "".join(f"@{i}\n{text}\n+\n@IIIIIII\n" for i, text in enumerate(DNA)),
}


def write_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, 3)


TYPED_WRITERS = [pyarrow.parquet.write_table, pyarrow.feather.write_feather, write_stream]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def photo(rng):
    pixels = rng.integers(0, 256, (20, 30, 3), np.uint8)
    Image.fromarray(pixels).save("photo.png")
    return pixels


@pytest.mark.parametrize("write", TYPED_WRITERS)
@pytest.mark.parametrize(
    "command",
    ["sum --by shop", "sum --weights units", "count --columns price", "hist", "kmeans -k 1"],
)
def test_typed_tables_give_what_text_does(report, write, command):
    write(SALES, "sales")
    Path("sales.csv").write_text(SALES_AS_TEXT)
    name, *options = command.split()
    assert report(name, "sales", *options) == report(name, "sales.csv", *options)


def test_long_decimal_keys_and_durations(report, refusal):
    ids = [10**18, 10**18 + 1]
    columns = {"id": list(map(Decimal, ids)), "wait": pa.array([1, 2], pa.duration("s"))}
    pyarrow.parquet.write_table(pa.table(columns), "t")
    assert report("count", "t", "--columns", "id")["values"] == ids
    assert "duration" in refusal("sum", "t", "--columns", "wait")
    assert "duration" in refusal("count", "t", "--columns", "wait")


@pytest.mark.parametrize("write", TYPED_WRITERS)
def test_a_truncated_table_is_refused(refusal, write):
    write(SALES, "sales")
    Path("cut").write_bytes(Path("sales").read_bytes()[:-30])
    assert "damaged" in refusal("sum", "cut")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "has no rows"),
        (b"\x7fELF\x02\x01\x01\0\0\0", "not utf-8 text"),
        (b"PK\x03\x04", "save the table as CSV"),
        (b"\x89PNG\r\n\x1a\n\0\0", "cannot be read as an image"),
        (gzip.compress(b"1\n" * 100)[:-9], "damaged"),
        (b"ACGTACGT\nACGTACGT\n\nACGTACG\n", "line 4: the sequence has 7 characters"),
        (b">a\nACGT\n>b\nAC\nGT\n>c\nACG\n", "line 6: the sequence has 3"),
        (b"@a\nACGT\n+\nIIII\n@b\nAC", "Premature end"),
        (b"01" * 11 + b"\n" + b"01" * 11 + b"\n" + b"0O" * 11, 'line 3: the sequence has "O"'),
    ],
)
def test_bad_files(refusal, content, words):
    Path("bad").write_bytes(content)
    assert words in refusal("kmeans", "bad", "-k", 1, "--labels", "out.csv")
    assert list(Path().iterdir()) == [Path("bad")]


@pytest.mark.parametrize("form", SEQUENCE_FILES)
def test_sequences(report, form):
    Path("dna").write_bytes(gzip.compress(SEQUENCE_FILES[form].encode()))
    outputs = ["--centers", "c.csv", "--representatives", "r.csv"]
    found = report("kmeans", "dna", "-k", 2, "--init", "spaced", *outputs)
    assert (found["metric"], found["inertia"]) == ("categorical", 1)
    assert found["centers"] == [DNA[0], DNA[3]]
    assert Path("r.csv").read_text().split()[1:] == [f"0,0,{DNA[0]}", f"1,3,{DNA[3]}"]
    assert report("kmeans", "dna", "-k", 2, "--init", "c.csv")["moved"] == [4, 0]
    assert report("count", "dna")["counts"] == [1, 2, 1]


@pytest.mark.parametrize(
    ("options", "metric", "inertia"),
    [
        ([], "hamming", 4),
        (["--symbol-width", 4], "categorical", 2),
        (["--symbol-width", 3], None, 3),
    ],
)
def test_bits(report, options, metric, inertia):
    common, other = "0001" * 6, "00101000" + "0001" * 4
    Path("bits.txt").write_text(f"{common}\n{common}\n{other}\n")
    found = report("kmeans", "bits.txt", "-k", 1, *options)
    assert (found["metric"], found["centers"]) == (metric or "categorical", [common])
    assert found["inertia"] == inertia


def test_codes_in_a_table(report, refusal):
    Path("t.csv").write_text("a,b\n1,200\n1,7\n3,7\n")
    assert report("kmeans", "t.csv", "-k", 1, "--metric", "categorical")["centers"] == [[1, 7]]
    assert "line 2" in refusal("kmeans", "t.csv", "-k", 1, "--metric", "hamming")


def test_standardized_columns_count_alike(report):
    rows = "".join(f"{1000 * i},{i % 2},5\n" for i in range(8))
    Path("t.csv").write_text(f"salary,flag,constant\n{rows}")
    found = report("kmeans", "t.csv", "-k", 2, "--standardize", "--n-init", 20)
    assert np.allclose(sorted(found["centers"]), [[3000, 0, 5], [4000, 1, 5]])


def test_a_picture_is_its_pixels(report, photo):
    assert report("sum", "photo.png")["sum"] == photo.sum((0, 1)).tolist()
    found = report("kmeans", "photo.png", "-k", 4, "--labels", "out.png")
    colours, counts = np.unique(
        np.reshape(Image.open("out.png"), (-1, 3)), axis=0, return_counts=True
    )
    expected = zip(np.rint(found["centers"]).tolist(), found["counts"], strict=True)
    assert list(zip(colours.tolist(), counts.tolist(), strict=True)) == sorted(expected)


def test_deep_grey_keeps_its_depth(report):
    Image.fromarray(np.uint16([[0, 60_000, 60_002]])).save("grey.png")
    report("kmeans", "grey.png", "-k", 2, "--labels", "out.png")
    assert np.asarray(Image.open("out.png")).tolist() == [[0, 60_001, 60_001]]


@pytest.mark.parametrize(
    "command",
    [
        "sum t.csv",
        "sum t.csv --by 1",
        "count t.csv --columns 1",
        "hist t.csv --columns 2",
        "hist t.csv --columns 2,3",
        "kmeans t.csv -k 2 --columns 2",
        "kmeans t.csv -k 2 --columns 2,3",
        "kmeans t.csv -k 2",
        "kmeans t.csv -k 2 --metric categorical",
        "kmeans photo.png -k 3",
    ],
)
def test_plots_take_any_names(report, photo, command):
    Path("t.csv").write_text("k,$\\bad{$,y,z\n$\\worse$,1,2,3\n名,4,5,9\nc,0,7,7\n")
    report(*command.split(), "--plot", "plot.png")
    assert len(np.unique(np.reshape(Image.open("plot.png"), (-1, 4)), axis=0)) > 20


@pytest.mark.parametrize("has_colour", [True, False])
def test_a_terminal_shows_progress_and_honours_no_color(photo, has_colour):
    program = (
        "from warptally.cli import main, terminal; terminal.Progress.DELAY_SECONDS = 0;"
        "main(['kmeans', 'photo.png', '-k', '3'])"
    )
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": "" if has_colour else "1"}
    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb", 0) as shown, os.fdopen(terminal, "wb") as output:
        command = [sys.executable, "-c", program]
        subprocess.run(command, stdout=output, stderr=output, env=environment, check=True)
        text = b""
        while b"digest" not in text:
            text += shown.read(1 << 16)
    assert b"moved" in text
    assert (b"\x1b[36m" in text) == has_colour
