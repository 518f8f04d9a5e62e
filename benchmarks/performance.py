"""The tables of docs/performance.md, each rewritten in place between its two marker comments."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/performance.md"
Row = Sequence[str | bool]  # a bool says whether a target is met


def table(header: Row, rows: Iterable[Row]) -> str:
    words: dict[str | bool, str] = {True: "yes", False: "**no**"}
    lines = (header, ("---",) * len(header), *rows)
    return "\n".join("| " + " | ".join(words.get(cell, str(cell)) for cell in line) + " |" for line in lines)


def machine(*packages: str) -> str:
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    system = f"{platform.system()} {platform.machine()} with {os.cpu_count()} cores{_processor()}"
    return f"{system}; Python {platform.python_version()}, {versions}."


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return f" ({found[1]})" if found else ""


def publish(name: str, *paragraphs: str) -> None:
    text = "\n\n".join(paragraphs)
    print(text, end="\n\n", flush=True)
    start, end = f"<!-- begin {name} -->\n", f"<!-- end {name} -->\n"
    before, rest = PAGE.read_text(encoding="utf-8").split(start)
    PAGE.write_text(f"{before}{start}{text}\n{end}{rest.split(end)[1]}", encoding="utf-8")
