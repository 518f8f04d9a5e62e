"""`prune`."""

import datetime as dt

from cppol import phrases
from cppol.pipeline.monitor import locked
from cppol.store import prune as pruning
from flows.cli import output
from flows.cli.options import Dir, Whole


def prune(location: Dir, /, *, keep_days: Whole | None = None, dry_run: bool = False) -> None:
    """
    Args:
        keep_days: keep the nights this many days back from the newest; 90 unless the policy needs more
        dry_run: list what would go, and change nothing
    """
    with locked(location) as monitor:
        today = dt.datetime.now(monitor.config.zone).date()
        scans = pruning.plan(monitor.store, monitor.config, keep_days, today)
        if not dry_run:
            pruning.carry_out(monitor.store, scans)
    if not scans:
        print("Nothing to free.")
        return
    sizes = {scan.scan: sum(scan.sizes.values()) / 1e6 for scan in scans}
    output.table([("scan", "MB"), *((scan, f"{size:,.1f}") for scan, size in sizes.items())])
    verb = "Would free" if dry_run else "Freed"
    print(f"{verb} {sum(sizes.values()):,.1f} MB: the predictions of {phrases.plural(len(scans), 'scan')}.")
