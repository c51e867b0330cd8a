"""Tables as people save them: each is read rightly, or refused with the place and the remedy."""

import gzip

import numpy as np
import pytest

from warptally.cli import text_chunks
from warptally.cli.formats import open_table
from warptally.cli.selection import select
from warptally.cli.table import ReadOptions

CLEAN = "shop,price,units\nNord,1.5,2\nSüd,2.25,3\nNord,1000.5,1\n"
VALUES = [[1.5, 2], [2.25, 3], [1000.5, 1]]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, columns=None, weights=None, name="t.csv", **options):
        path = tmp_path / name
        if isinstance(content, np.ndarray):
            with path.open("wb") as file:
                np.save(file, content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_table(path, ReadOptions(**options)) as table:
            return select(table, columns, weights)

    return read


SAVED_AS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 1).replace("2\n", "2\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": "  " + CLEAN.replace(",", " \t  ").replace("\n", " \n   "),
    "decimal commas": SEMICOLONS,
    "thousands commas": CLEAN.replace("1000.5", '"1,000.5"'),
    "thousands points": SEMICOLONS.replace("1000", "1.000"),
    "title": "Sales, first quarter\n\n" + CLEAN,
    "title as wide as the table": "Sales,first,quarter\n\n" + CLEAN,
    "title with a number": "Year,2024\n\n" + CLEAN,
    "padded title": "Sales,,\n" + CLEAN,
    "comments": "# Exported: 2024\n# by, a, tool\n" + CLEAN,
    "blank rows": CLEAN.replace("2\n", "2\n\n\t\n  \n") + ",,\n",
    "header in a comment": "# Exported: 2024\n# " + CLEAN,
    "total and footnote": CLEAN + "Total,1004.25,6\nSource: ONS,,\n",
    "total and loose footnotes": CLEAN + "Total,1004.25,6\n,,\n\n1,net,\n" + "See p. 2\n" * 6,
    "spaces": CLEAN.replace(",", " , "),
    "quotes": CLEAN.replace("Süd,2.25", '"Süd, ""old""\n\ntown","2.25"'),
    "delimiter at the end": CLEAN.replace("\n", ",\n"),
    "total": CLEAN + "Total,1004.25,6\n\n",
    "no last newline": CLEAN.rstrip(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_one_table_saved_in_many_ways(read, form):
    rows = read(SAVED_AS[form])
    assert (rows.column_names, rows.values.tolist()) == (["price", "units"], VALUES)
    assert rows.skipped_rows == 0


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("1,2\n3,4\n", {}, [[1, 2], [3, 4]]),
        ("1,2\n1.5,1.8\n", {}, [[1, 2], [1.5, 1.8]]),
        ("1,2,3,4\n5,6,7,8\n", {}, [[1, 2, 3, 4], [5, 6, 7, 8]]),
        ("a,1\nb,2\n", {}, [[1], [2]]),
        ("7\n", {}, [[7]]),
        (SEMICOLONS.replace(";", " "), {"decimal": ","}, VALUES),
        ("Title\n\n1.5,2\n3,4\n", {}, [[1.5, 2], [3, 4]]),
        ("unit price\n\u22121\n+.5e1\n", {}, [[-1], [5]]),
        ("x,y\n1,234\n", {}, [[1, 234]]),
        ("x;y\n1,234;0,5\n", {}, [[1.234, 0.5]]),
        ("x;y\n1,234;5\n", {"decimal": ","}, [[1.234, 5]]),
        ("x;y\n1,234;5\n", {"thousands": ","}, [[1234, 5]]),
        ("x;y\n1.234;5\n", {"thousands": "."}, [[1234, 5]]),
        ("x;y\n1\u00a0234,5;1,5\n", {"thousands": " "}, [[1234.5, 1.5]]),
        ("x;y\n1\u00a0234,5;5\n", {"thousands": " ", "decimal": ","}, [[1234.5, 5]]),
        ("x\n1,5\n2,25\n", {"decimal": ","}, [[1.5], [2.25]]),
        ('x,y\n"1,5",2\n', {"decimal": ","}, [[1.5, 2]]),
        ("1,5 2,5\n3,5 4,5\n", {"decimal": ","}, [[1.5, 2.5], [3.5, 4.5]]),
        ("100,200\n300,400\n", {"delimiter": ","}, [[100, 200], [300, 400]]),
        ("land,2019,2020\na,1,5\n", {"header": True}, [[1, 5]]),
        ("a,2019,2020\nb,1,5\n", {"header": False}, [[2019, 2020], [1, 5]]),
        ("x,y\nm,kg\n1,2\n", {"skip_rows": 1}, [[1, 2]]),
        ("id,1,2,3,4,5,6,7,8\na,5,0,0,0,0,0,0,1\n", {}, [[5, 0, 0, 0, 0, 0, 0, 1]]),
        ("zip,x\n10001,1\n00501,2\n", {}, [[1], [2]]),
        ("sex,x\nTotal,1\nF,2\nTotal,3\n", {}, [[1], [2], [3]]),
        ("x\n9007199254740994\n-1e300\n", {}, [[2**53 + 2], [-1e300]]),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}, VALUES),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}, VALUES),
    ],
)
def test_values(read, text, options, values):
    assert read(text, **options).values.tolist() == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x;y\n5;6\n1,234;2\n", 'line 3, column "x": "1,234" .*--decimal or --thousands'),
        ("x;y\n1.234;2\n", '"1.234" can be read two ways'),
        ("x\ty\n1.234\t2\n2.345\t2\n1,5\t2\n", "--decimal or --thousands"),
        ("x\ty\n1.5\t2\n1,234\t2\n", 'line 3.*"1,234"'),
        ("x;y\n1 234;2\n", '"1 234".*--thousands'),
        ("x\n1,5\n2,25\n", "line 2.*--decimal"),
        ("1,234\n12,345\n", "line 1.*--delimiter"),
        ("1,5 2,5\n3,5 4,5\n", "line 1.*--decimal"),
        ("Sales, May\n\n1,5 2,5\n3,5 4,5\n", "line 3.*--decimal"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 1: 2 cells.*--skip-rows"),
        ("land,2019,2020\na,1,5\nb,7,2\n", "line 1.*--header or --no-header"),
        ("0,1\n0.5,0.25\n0.1,0.7\n", "line 1.*--header or --no-header"),
        ("1,2O\n3,4\n5,6\n", "line 1.*--header or --no-header"),
        ("x,y\nm,kg\n1,2\n3,4\n", 'line 2, column "x": "m".*--skip-rows'),
        ("1,2\n3,4\n\n1,2,3\n4,5,6\n7,8,9\n", "line 1: numbers above.*--skip-rows"),
        ("x\n2O\n3\n4\n", 'line 2, column "x": "2O"'),
        ('T\n\nn,x\n"a\n\nb",1\n\n \n,\nc,2\nd,1_0\n', 'line 11, column "x": "1_0" is not a'),
        ("x y\n\n1 2\n  \n3 4\n5 inf\n", 'line 6, column "y": "inf" is not finite'),
        ("x\n1\n1e999\n", "line 3.*too large"),
        ("x\n1\n9007199254740993\n", "line 3.*float64"),
        ("x,y\n1,2\n3\n5,6\n7,8\n", "line 3.* has 1 cell,"),
        ("x,y\n1,2\n3,4,5\n5,6\n7,8\n", "line 3.* has 3 cells"),
        ("x,y\n1,2\n3,4,5,6,7\n5,6\n7,8\n", "line 3.* has 5 cells"),
        ('x,n\n1,a\n2,b\n3,"c\n4,d\n', "line 4.*quoted"),
        ("x,y\n1,\n,2\n", "every row"),
        ("a,b\nc,d\n", "no numeric column"),
        ("x,y\n", "no rows"),
        ("\n \n", "no rows"),
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged"),
        (b"\x89PNG\r\n\x1a\n", "cannot be read as an image"),
        (b"PK\x03\x04", "is a workbook"),
        (b"\x93NUMPY\x01\x00\x08\x00{'descr'", "cannot be read as an array"),
        (np.array([{}]), "cannot be read as an array"),
        (np.array(["a"]), "not real numbers"),
        (np.zeros((2, 2, 2)), "shape"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_decimals_are_correctly_rounded(read):
    rng = np.random.default_rng(1)
    doubles = rng.integers(0, 0x7FE << 52, 500).view(np.float64).tolist()
    cells = [f"{value:.{digits}e}" for value in doubles for digits in (15, 16, 30)]
    cells += ["9007199254740993.0", "9007199254740993.00000000000000000001", "2.5e-324", "1e-999"]
    assert read("\n".join(cells)).values[:, 0].tolist() == list(map(float, cells))


def test_a_long_table_keeps_its_order_and_its_line_numbers(read, monkeypatch):
    monkeypatch.setattr(text_chunks, "CHUNK_CHARACTERS", 10_000)
    count = 130_000
    text = "x y\n" + "".join(f" {i}  {-i}\n" for i in range(count))
    assert np.array_equal(read(text, "y,x").values, np.arange(count)[:, None] * [-1, 1])
    with pytest.raises(ValueError, match=f'line {count + 2}, column "y": "2O"'):
        read(text + "1 2O\n")


def test_missing_cells_skip_their_rows(read, capsys):
    rows = read("x,y,z\n0,0,\n1,,\n9,9,\nNA,n/a,1\n9,8,\n", "x,y")
    assert rows.values.tolist() == [[0, 0], [9, 9], [9, 8]]
    assert rows.used.tolist() == [True, False, True, False, True]
    assert "skipped 2 rows for 3 missing cells" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "used"),
    [
        ("x,y\n1,2\n,\n5,6\n7,8", "1011"),
        ("x,y\n,\n1,2\n\n \n , \n5,6\n,\n,\n", "0101"),
        ('x,"y\nz"\n"",""\n1,2\n', "01"),
        ("# x,y\n,\n1,2\n5,6\n", "011"),
        (",\n1.5,2\n5,6\n", "011"),
        ("Title,\n,\nx,y\n1,2\n", "1"),
        ("x,y,z\n1,2,3\n,\n,,,\n5,6,7\n", "1001"),
        ("x\ty\n\t\n1\t2\n\t\n \n5\t6\n", "0101"),
        ('x y\n1 2\n"" ""\n \t\n5 6\n', "101"),
        ('x\n""\n1\n""\n\n \n\t\n5\n""\n', "0101"),
        ("n,x\na,1\n,\nb,2\n,\nTotal,3\n", "101"),
    ],
)
def test_a_row_of_empty_cells_keeps_its_place(read, text, used):
    assert read(text).used.tolist() == [flag == "1" for flag in used]


def test_a_row_of_empty_cells_changes_no_value(read):
    rows = read(CLEAN.replace("2\n", "2\n\n,,\n"))
    assert (rows.column_names, rows.values.tolist()) == (["price", "units"], VALUES)


@pytest.mark.parametrize("options", [{}, {"header": True}, {"header": True, "skip_rows": 0}])
@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("# x,y\n1,2\n3,4\n5,6", ["x", "y"]),
        ("# x y\n\n1 2\n3 4\n5 6", ["x", "y"]),
        ("# x,y\n1,2\nnan,nan\n3,4\n5,6", ["x", "y"]),
        ("# of rooms,price\n1,2\n3,4\n5,6", ["# of rooms", "price"]),
        ("# x\n1 2\n3 4\n5 6", ["#", "x"]),
        ("# n;x;y\na;1;2\nb;3;4\nc;5;6", ["x", "y"]),
    ],
)
def test_a_comment_can_be_the_header(read, text, names, options):
    rows = read(text, **options)
    assert (rows.column_names, rows.values.tolist()) == (names, [[1, 2], [3, 4], [5, 6]])


@pytest.mark.parametrize(
    ("text", "options", "names"),
    [
        ("# a,b\nx,y\n1,2\n", {"header": True}, ["x", "y"]),
        ("# note\n# 7,5\n1,2\n", {"header": True}, ["7", "5"]),
        ("# note\n2019,2020\n1,2\n", {"header": True}, ["2019", "2020"]),
        ("# a,b\n7,5\n1,2\n", {"header": True, "skip_rows": 1}, ["7", "5"]),
        ("# x,y\n1,2\n", {"header": False}, ["column 1", "column 2"]),
        ("# 7,5\n1,2\n", {}, ["column 1", "column 2"]),
        ("# a note\n1,2\n", {}, ["column 1", "column 2"]),
    ],
)
def test_which_line_is_the_header(read, text, options, names):
    rows = read(text, **options)
    assert (rows.column_names, rows.values.tolist()) == (names, [[1, 2]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# x (m) y (m)\n1 2\n3 4\n", "line 2.*--no-header, or --skip-rows 1"),
        ("# Sales, net\n2019,2020\n1,2\n", "line 2.*--skip-rows 1 .*--skip-rows 0"),
    ],
)
def test_a_doubtful_header_under_a_comment_is_refused(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, header=True)


@pytest.mark.parametrize(
    ("end", "values", "message"),
    [
        ("Total,9,12\nSource: ONS,,", [], "a total, and 1 footnote below"),
        ("Total,9,12\nd,7,8\n", [[9, 12], [7, 8]], "kept the row labelled as a total"),
        ("Total,9,12\nTotal,7,8\nSource: ONS,,", [[9, 12], [7, 8]], "kept all 2 rows"),
    ],
)
def test_a_total_is_never_used_in_silence(read, capsys, end, values, message):
    rows = read("n,x,y\na,1,2\nb,3,4\nc,5,6\n" + end)
    assert rows.values.tolist() == [[1, 2], [3, 4], [5, 6], *values]
    assert message in capsys.readouterr().err


def test_notices_say_what_was_left_out(read, capsys):
    read("Sales\n" + CLEAN + "Total,1004.25,6\n")
    notices = capsys.readouterr().err
    for part in ("1 line above", "a total", 'using "price", "units"; not numeric: "shop"'):
        assert part in notices


def test_columns_by_name_then_case_then_position(read):
    text = "x,X,Height,1,a'); --\n10,20,30,40,50\n"
    assert read(text, "X, height,1,5").values.tolist() == [[20, 30, 40, 50]]
    assert read(text, "a'); --").values.tolist() == [[50]]
    rows = read(text, weights="2")
    assert (rows.values.tolist(), rows.weights.tolist()) == ([[10, 30, 40, 50]], [20])


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"columns": "width"}, 'no column "width"; it has "zip"'),
        ({"columns": "0"}, 'no column "0"'),
        ({"columns": "a"}, "position, 2 or 3"),
        ({"columns": "w,4"}, "twice"),
        ({"columns": "zip"}, 'line 2, column "zip": "00501" has a leading zero'),
        ({"weights": "w"}, "line 3: the weight -1.0 is negative"),
    ],
)
def test_bad_choices_of_column(read, choice, message):
    with pytest.raises(ValueError, match=message):
        read("zip,a,a,w\n00501,1,2,1\n10001,3,4,-1\n", **choice)


def test_a_path_is_never_a_pattern(read):
    read("x\n1\n", name="a.csv")
    assert read("x\n2\n", name="[a]*'.csv").values.tolist() == [[2]]


def test_an_array_stays_mapped_and_keeps_its_type(read):
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    values = read(array).values
    assert isinstance(values, np.memmap)
    assert (values.dtype, values.tolist()) == (np.float32, array.tolist())
    assert read(array, "3,1").values.tolist() == [[2, 0], [5, 3]]
