"""How long the labeling page takes over a key, with 2,000 classes: `python -m benchmarks.labeling_page`."""

import shutil
import string
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from cppol.views.page import render_labeling
from tests.views.conftest import QUIET

KEYS = [*"card", "ArrowDown", "Enter", *"a b", "Enter", *"+new", "Enter", "e", "Escape", "ArrowLeft"]


def page_of(classes: int) -> str:
    """Simulated names, each with a description and four examples."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list(string.ascii_lowercase), 6)) for _ in range(3000)])

    def text(length: int, joiner: str = " ") -> str:
        return joiner.join(rng.choice(words, length))

    listed = [
        {"name": text(3, "_"), "about": text(12), "examples": [text(12) for _ in range(4)], "near": []}
        for _ in range(classes)
    ]
    rows = [[f"r260301-{row}", str(row), text(12)] for row in range(500)]
    sheet = {"monitor": "timed", "request": "audit", "show": ["text"], "gap": "?", "unnamed": "NOVEL"}
    return render_labeling(sheet | {"rows": rows, "classes": listed, "avoided": [], "names": []}, "audit")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        (file := Path(folder, "page.html")).write_text(page_of(2000), encoding="utf-8")
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        page.goto(file.as_uri())
        page.keyboard.type("Ada\n")
        meter = page.context.new_cdp_session(page)
        meter.send("Performance.enable", {"timeDomain": "threadTicks"})

        def spent() -> float:
            page.evaluate("new Promise(requestAnimationFrame)")
            metrics = meter.send("Performance.getMetrics")["metrics"]
            return next(1000 * one["value"] for one in metrics if one["name"] == "TaskDuration")

        totals = [spent()]
        for key in KEYS * 4:
            page.keyboard.press(key)
            totals.append(spent())
    times = np.diff(totals)
    print(f"CPU milliseconds for a key: median {np.median(times):.0f}, at most {times.max():.0f}")


if __name__ == "__main__":
    main()
