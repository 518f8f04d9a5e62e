"""The fixed cost of a command."""

import subprocess
import sys
import time
from pathlib import Path

from benchmarks.night.processes import apart, command_line, forget
from benchmarks.night.simulated import NIGHT, Pool, write_monitor
from benchmarks.performance import Row

HEADER = ("Command", "Wall", "Beside that import", "Target", "Met")
_REPEATS = 4


def measure(folder: Path) -> list[Row]:
    apart(write_monitor, folder, Pool(1000))
    night, direct = ("run", folder, "--date", NIGHT), "A night of 1,000 × 100, direct"
    commands = {
        "`import great_expectations`": [sys.executable, "-c", "import great_expectations"],
        direct: command_line(*night, "--direct"),
        "`--help`": command_line("--help"),
    }
    rounds = []
    for _ in range(_REPEATS):
        forget(folder)
        rounds.append([_seconds(command) for command in commands.values()])
    best = dict(zip(commands, map(min, zip(*rounds, strict=True)), strict=True))
    forget(folder)
    best["The night through Prefect's temporary server"] = _seconds(command_line(*night))
    ratios = {name: seconds / next(iter(best.values())) for name, seconds in best.items()}
    targets = {direct: ("at most 1.3×", ratios[direct] <= 1.3)}
    return [
        (name, f"{best[name]:.1f} s", f"{ratios[name]:.2f}×", *targets.get(name, ("", ""))) for name in best
    ]


def _seconds(command: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started
