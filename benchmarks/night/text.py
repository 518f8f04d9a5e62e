"""What further rows of CSV and JSON Lines add to a night, beside Arrow's own read of them."""

from pathlib import Path

import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq

from benchmarks.night.processes import apart, side_by_side
from benchmarks.night.simulated import POOL_FILE, Pool, write_monitor
from benchmarks.night.speed import marginal_costs
from benchmarks.performance import Row

HEADER = ("Each further 1M rows × 100 classes", "Night", "Arrow's read", "Ratio", "Target", "Met")
_FEW, _MANY = 50_000, 550_000


def measure(folder: Path) -> list[Row]:
    rows, formats = list[Row](), {"CSV": ".csv", "JSON Lines": ".jsonl"}
    side_by_side(
        _write, [(folder / f"{end[1:]}-{n}", n, end) for n in (_MANY, _FEW) for end in formats.values()]
    )
    for name, suffix in formats.items():
        small, large = (folder / f"{suffix[1:]}-{n}" for n in (_FEW, _MANY))
        (ours, _), (theirs, _) = apart(marginal_costs, small, large, _read, (_MANY - _FEW) / 1e6)
        figures = f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.1f}× as long"
        rows.append((name, *figures, "at most 1.5×", ours <= 1.5 * theirs))
    return rows


def _write(monitor: Path, rows: int, suffix: str) -> None:
    write_monitor(monitor, Pool(rows))
    table, path = pq.read_table(monitor / POOL_FILE), (monitor / POOL_FILE).with_suffix(suffix)
    (monitor / POOL_FILE).unlink()
    if suffix == ".csv":
        pyarrow.csv.write_csv(table, path)
        return
    with path.open("w") as file:
        for batch in table.to_batches(50_000):
            file.write(batch.to_pandas().to_json(orient="records", lines=True))


def _read(monitor: Path) -> None:
    """With its defaults, so on every core."""
    (path,) = (monitor / POOL_FILE).parent.iterdir()
    (pyarrow.csv.read_csv if path.suffix == ".csv" else pyarrow.json.read_json)(path)
