"""Time and weigh whole nights on simulated pools, print the tables, and put them in docs/performance.md.

    python -m benchmarks.night [speed] [memory] [backfill] [topics]

It needs 7 GB in the temporary folder, and `speed` needs the peers' environment that `make bench` sets up.
The exit status is 1 if a target is missed.
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks import performance
from benchmarks.night import backfill, memory, speed, topics

CASES = {"speed": speed, "memory": memory, "backfill": backfill, "topics": topics}


def main(names: list[str]) -> int:
    if set(names) - set(CASES):
        sys.exit(f"The cases are {', '.join(CASES)}.")
    missed = False
    for name in names or CASES:
        with tempfile.TemporaryDirectory(prefix="cppol-benchmark-") as folder:
            # A temporary Prefect server of its own, never the one in the user's profile.
            os.environ.update(PREFECT_HOME=f"{folder}/prefect", PREFECT_API_URL="")
            rows = CASES[name].measure(Path(folder))
        table = performance.table(CASES[name].HEADER, rows)
        performance.publish(name, table, performance.machine("numpy", "pyarrow", "prefect"))
        missed |= any(row[-1] is False for row in rows)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
