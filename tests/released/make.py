"""Pack a simulated monitor in today's format: `python -m tests.released.make`, once for each format."""

import io
import json
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from cppol.records.manifest import FORMAT
from cppol.store import pages
from tests.monitors import Site, cppol, day

HERE = Path(__file__).parent


def contents(monitor):
    """All that a user can read from the store."""

    def printed(command, *args):
        result = cppol(command, monitor, *args)
        assert result.status == 0, result.err
        return result.out

    def table(text):
        return json.loads(pd.read_csv(io.StringIO(text)).to_json(orient="records"))

    history = table(printed("export"))
    records = [
        json.loads(printed("show", "--date", night["date"], "--revision", revision, "--json"))
        for night in history
        for revision in range(1, night["revision"] + 1)
    ]
    requests = json.loads(printed("requests", "--json"))
    printed("labels", "--export", labels := monitor.parent / "labels.csv")
    return {"history": history, "records": records, "requests": requests, "labels": table(labels.read_text())}


def write(folder):
    """A night settled by its sample, a carried one, and a rise whose audit is half answered."""
    site = Site(folder / "monitor", labeling={"max_per_request": 150})
    site.configure(data={"show": ["text"]}, estimates={"segment": "region"}, policy={"min_accuracy": 0.8})
    for number, novel in ((1, 0.0), (2, 0.0), (3, 0.15)):
        site.add_day(number, novel, anchors=150 * (number == 1), pool=400, region="north")
        site.run(number)
        if number == 1:
            site.answer(site.requests("audit")[0])
    sheet = site.filled([request for request in site.requests("audit") if not request["sample"]][-1])
    site.hand_in(sheet[:40])
    site.command("labels")
    sheet[40:].to_csv(folder / "other-answers.csv", index=False)
    (folder / "contents.json").write_text(json.dumps(contents(folder / "monitor")))
    for litter in ("labels.csv", "monitor/report.html"):
        (folder / litter).unlink()
    assert site.show(2)["carried_from"] == str(day(1))


if __name__ == "__main__":
    archive = HERE / f"format-{FORMAT}"
    if archive.with_suffix(".zip").exists():
        sys.exit(f"{archive}.zip exists. A released store is never made again.")
    with tempfile.TemporaryDirectory() as scratch, patch.object(pages, "PAGE_ENTRIES", 2):
        write(Path(scratch))
        shutil.make_archive(str(archive), "zip", scratch)
