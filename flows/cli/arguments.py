"""The commands and their arguments."""

import argparse
import datetime as dt
from importlib.metadata import version


def _date(text: str) -> dt.date:
    try:
        date = dt.date.fromisoformat(text)
    except ValueError:
        date = dt.date.min
    if not 1970 <= date.year < 2200:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date such as 2026-03-01")
    return date


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="cppol",
        description="Nightly bounds on a classifier's novel traffic and accuracy.",
        epilog="Exit status: 0 on any verdict; 2 bad usage, config or input; 3 --fail-on is met; 1 other.",
    )
    root.add_argument("--version", action="version", version=f"cppol {version('cppol')}")
    commands = root.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, module: str, does: str, *, monitor: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=does, description=does[0].upper() + does[1:] + ".")
        sub.set_defaults(handler=f"{module}:{name}")
        if monitor:
            sub.add_argument("monitor", metavar="DIR", help="the monitor: a folder or an s3:// prefix")
        return sub

    demo = command("demo", "replays", "make a monitor and run simulated nights on it", monitor=False)
    demo.add_argument("out", metavar="DIR", nargs="?", default="cppol-demo", help="default: cppol-demo")

    init = command("init", "setup", "write a commented config")
    init.add_argument(
        "--from", dest="pool", metavar="FILE", help="a real file to take the layout and columns from"
    )
    init.add_argument("--anchors", metavar="FILE", help="a real file of labeled rows")
    init.add_argument(
        "--anchor-sampling",
        choices=["random", "known-only"],
        help="random: anchors are a uniform sample of the day's traffic; known-only: anything else",
    )
    init.add_argument("--name", help="default: the folder's name")

    check = command("check", "setup", "test the config, the storage and the newest input; store nothing")
    check.add_argument("--date", type=_date, help="default: the newest pool's")

    run = command("run", "nights", "measure and judge one night")
    run.add_argument("--date", type=_date, help="default: yesterday in the monitor's time zone")

    backfill = command("backfill", "nights", "run the missing and stale nights of a range, oldest first")
    backfill.add_argument("--from", dest="first", type=_date, required=True, metavar="DATE")
    backfill.add_argument("--to", dest="last", type=_date, required=True, metavar="DATE", help="included")
    backfill.add_argument("--dry-run", action="store_true", help="show the plan and its reasons")
    backfill.add_argument("--requests", action="store_true", help="open requests for labels too")
    backfill.add_argument("--notify", action="store_true", help="send notices too")

    show = command("show", "history", "print a stored night")
    show.add_argument("--date", type=_date, help="default: the newest")
    show.add_argument("--revision", type=int, help="default: the newest")

    command("status", "history", "print a line for each night, with the missing ones")
    export = command("export", "history", "write the history as a table")
    export.add_argument(
        "--out", metavar="FILE", help="a .csv or .parquet file; default: CSV on standard output"
    )
    report = command("report", "history", "draw the HTML report from the store alone")
    report.add_argument("--out", metavar="FILE", help="default: report.html in the monitor")

    requests = command("requests", "ledger", "list requests for labels, or call some off")
    requests.add_argument("--cancel", nargs="+", default=[], metavar="ID")
    requests.add_argument("--expire", nargs="*", metavar="ID", help="with no ID: all that are overdue")
    requests.add_argument("--json", action="store_true", help="print the ledger as JSON")
    labels = command("labels", "ledger", "take returned answers in now, and restate their nights")
    labels.add_argument("--export", metavar="FILE", help="also write every label to a .csv or .parquet file")

    command("serve", "nights", "serve the nightly schedule and the backfill and labeling deployments")
    replay = command("replay", "replays", "backtest a policy on a fully labeled table", monitor=False)
    _replay_arguments(replay)

    for sub in (run, backfill, demo, replay):
        sub.add_argument("--direct", action="store_true", help="the same steps, with no Prefect server")
    for sub in (run, show):
        sub.add_argument("--json", action="store_true", help="print the record alone on standard output")
        sub.add_argument(
            "--fail-on", choices=["breach", "undecided"], help="exit 3 on this verdict or a worse one"
        )
    return root


def _replay_arguments(replay: argparse.ArgumentParser) -> None:
    add = replay.add_argument
    add("table", metavar="FILE", help="rows with an id, a true label and the model's probabilities")
    add("--out", required=True, metavar="DIR", help="a new folder for the replayed monitor")
    add(
        "--config",
        metavar="FILE",
        help="the cppol.toml to test; default: the defaults, with known-only anchors",
    )
    add("--nights", type=int, default=30, help="default: 30")
    add("--pool", type=int, default=5000, metavar="ROWS", help="each night; default: 5000")
    add("--anchors", type=int, default=100, metavar="ROWS", help="each night; default: 100")
    add("--first-anchors", type=int, default=2000, metavar="ROWS", help="on the first night; default: 2000")
    add(
        "--novel-mass",
        metavar="SHARES",
        help="such as 0.01,15:0.12 for 1%% and, from night 15, 12%%; default: that, rising half-way",
    )
    add("--surge", metavar="NIGHT:SHARE", help="from this night, the hardest known class has this share")
    add("--delay", type=int, default=1, metavar="NIGHTS", help="until the team answers; default: 1")
    add("--skip-rate", type=float, default=0.0, metavar="SHARE", help="of rows that the team skips")
    add("--error-rate", type=float, default=0.0, metavar="SHARE", help="of rows that the team gets wrong")
    add("--seed", type=int, default=0)
    add("--json", action="store_true", help="print the results as JSON")
