"""Time and weigh whole nights on simulated pools, print the tables, and put them in docs/performance.md.

    python -m benchmarks.night [speed] [text] [dask] [memory] [warehouse] [fixed] [backfill] [topics]

It needs 16 GB in the temporary folder. The exit status is 1 if a target is missed.
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks import performance
from benchmarks.night import backfill, dask, fixed, memory, speed, text, topics, warehouse

CASES = {
    case.__name__.rpartition(".")[2]: case
    for case in (speed, text, dask, memory, warehouse, fixed, backfill, topics)
}


def main(names: list[str]) -> int:
    if set(names) - set(CASES):
        sys.exit(f"The cases are {', '.join(CASES)}.")
    missed = False
    for name in names or CASES:
        with tempfile.TemporaryDirectory(prefix="cppol-benchmark-") as folder:
            # A temporary Prefect server of its own, never the one in the user's profile.
            os.environ["PREFECT_HOME"] = f"{folder}/prefect"
            os.environ.pop("PREFECT_API_URL", None)
            rows = CASES[name].measure(Path(folder))
        table = performance.table(CASES[name].HEADER, rows)
        performance.publish(name, table, performance.machine("numpy", "numba", "pyarrow", "prefect"))
        missed |= any(row[-1] is False for row in rows)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
