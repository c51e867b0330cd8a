"""Times the command line on a small file, and beside DuckDB's own queries on a 1 GB CSV.

Each time is the best of three whole processes. DuckDB reads prices as floats.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import print_row

SMALL_FILE = Path(__file__).parents[1] / "examples/deliveries.csv"
ORDERS = """
    SELECT i AS id,
        ['Germany', 'France', 'United States', 'Brazil', 'India', 'Japan', 'South Africa', 'Norway']
            [1 + (hash(i) % 8)::INT] AS country,
        'C' || hash(7 * i) % 50000 AS customer,
        DATE '2020-01-01' + (hash(3 * i) % 1500)::INT AS day,
        (hash(5 * i) % 100000 / 100)::DECIMAL(9, 2) AS price,
        1 + hash(11 * i) % 20 AS units
    FROM range(23000000) AS rows(i)
"""
JOBS = {
    "count --columns country": "country, count(*)",
    "count --columns customer": "customer, count(*)",
    "sum --columns price --by country": "country, sum(price), avg(price)",
    "sum --columns price --by customer": "customer, sum(price), avg(price)",
    "sum --columns price --weights units --by country": "country, sum(price * units), sum(units)",
    "sum --by country": "country, sum(id), sum(price), sum(units)",
}
FORMS = {"plain": "", "text in quotes": ", FORCE_QUOTE (country, customer, day)"}


def run(*arguments):
    """Seconds, and peak MiB."""
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def ours(job, path):
    return min(run("-m", "warptally", *job.split(), path) for _ in range(3))


def query(text):
    return run("-c", "import duckdb, sys; duckdb.execute(sys.argv[1]).fetchall()", text)


def main():
    print_row("", "ours, s", "DuckDB, s", "ours / it", "MiB")
    for job in ["sum", "count --columns parcels", "hist --columns 1", "kmeans -k 6"]:
        print_row(f"300 rows: {job}", ours(job, SMALL_FILE)[0])
    with TemporaryDirectory() as folder:
        path = Path(folder, "orders.csv")
        for form, options in FORMS.items():
            print(form)
            query(f"COPY ({ORDERS}) TO '{path}' (HEADER{options})")
            for job, columns in JOBS.items():
                seconds, memory = ours(job, path)
                peer = min(query(f"SELECT {columns} FROM '{path}' GROUP BY 1")[0] for _ in range(3))
                print_row(job, seconds, peer, seconds / peer, memory)


if __name__ == "__main__":
    main()
