"""Write docs/validation.md: `python -m benchmarks.validation [SECTION ...]`."""

import argparse
import importlib
import os
import re
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from benchmarks.performance import machine

DOCS = Path(__file__).parents[2] / "docs"
SECTIONS = (
    *("replays", "judge", "labelers", "releases", "retraining", "candidates", "summaries", "topics"),
    *("samples", "sets", "novel_mass", "partial_logs", "shifts", "sequential", "batch", "ppi", "fits"),
)
INTRO = """# Validation

Whole monitors come first: what they cost, what they catch, and which targets they miss. Then each guarantee
is measured by itself, against its nominal level. [Methods](methods.md) gives the assumptions, and
[the last section](#data-and-method) the data.
"""
DATA = """<!-- section: data -->
## Data and method

`make validate` writes this page, and `python -m benchmarks.validation SECTION` one section of it. Both
read the tables from the folder that `CPPOL_DATA` names. Each section ends with its hardware and cost.

Some designs are those of two papers: "CP-POL + PPI: Conformal Guarantees in Partially-Observed Label Space",
and Gazin, Blanchard and Roquain's "Transductive conformal inference with adaptive scores".

Every experiment is seeded. A measured rate is a share of independent runs: around 5%, its standard
error is 1.5 points at 200 runs and 0.7 at 1,000. The tables have no timestamps, so every night made
from them is simulated: unless a section says otherwise, anchors and pool are drawn independently, with
replacement, from the same rows. No row was used to train its model.

| Table | Rows (novel) | Classes | Model | Labels and licence |
|---|---|---|---|---|
| CLINC150 | 17,700 (5,700) | 120 | Logistic, on MiniLM embeddings | Larson et al., 2019; CC BY 3.0 |
| BANKING77 | 8,985 (2,834) | 60 | The same, and a TF-IDF model | Casanueva et al., 2020; CC BY 4.0 |
| CIFAR-10 | 10,000 (0) | 10 | Published outputs | Northcutt, Athalye and Mueller, 2021; Apache-2.0 |
| IMDB | 25,000 (0) | 2 | Published outputs | Northcutt, Athalye and Mueller, 2021; Apache-2.0 |

In the two intent tables the splits are pooled, training rows are removed, some intents are held out as
novel, and probabilities are added. The published outputs are cast to float32.
"""


def measure(name: str) -> str:
    print(f"Measuring {name}", file=sys.stderr)
    started = sum(os.times()[:4])  # with child processes
    text = importlib.import_module(f"benchmarks.validation.{name}").section(DOCS / "figures")
    seconds = sum(os.times()[:4]) - started
    return f"{text.strip()}\n\n*Section `{name}`: {seconds:.0f} CPU seconds on {machine('numpy', 'scipy')}*"


def replace(page: Path, name: str, text: str) -> None:
    """Put one section in its place, and keep the others as they are."""
    old = page.read_text(encoding="utf-8") if page.exists() else ""
    pieces = re.split(r"^<!-- section: (\w+) -->$", old, flags=re.MULTILINE)
    sections = dict(zip(pieces[1::2], pieces[2::2], strict=True)) | {name: text}
    body = [f"<!-- section: {key} -->\n{sections[key].strip()}\n" for key in SECTIONS if key in sections]
    page.write_text("\n".join([INTRO, *body, DATA]), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.validation", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}")
    names = parser.parse_args().sections or SECTIONS
    if unknown := [name for name in names if name not in SECTIONS]:
        parser.error(f"no section is named {unknown[0]!r}: choose from {', '.join(SECTIONS)}")
    (DOCS / "figures").mkdir(parents=True, exist_ok=True)
    failed = []
    with ProcessPoolExecutor() as workers:
        started = {workers.submit(measure, name): name for name in names}
        for done in as_completed(started):
            if error := done.exception():  # the other sections take long, so they go on
                traceback.print_exception(error)
                failed.append(started[done])
            else:
                replace(DOCS / "validation.md", started[done], done.result())
    sys.exit(f"These sections failed: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
