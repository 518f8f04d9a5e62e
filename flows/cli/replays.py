"""`replay` and `demo`."""

import sys
import tempfile
from argparse import Namespace

from pydantic_core import to_json

from cppol.config import Config, Data, Estimates
from cppol.config.file import parse_config
from cppol.errors import InputError
from cppol.pipeline.monitor import open_monitor
from cppol.replay.run import RunNight, Score, run_directly, run_replay
from cppol.replay.tables import demo_table, read_table
from cppol.replay.team import Team
from cppol.replay.traffic import Story
from cppol.report.overview import REPORT_FILE, draw_report
from cppol.store.folders import open_folder, split_location
from flows.cli import output
from flows.cli.engine import start_prefect

_DEMO = Story(
    nights=14,
    pool=6000,
    anchors=60,
    first_anchors=3000,
    novel_mass={1: 0.01, 10: 0.045, 11: 0.09, 12: 0.14},
    surge={4: 0.3, 7: 0},
)
_DEMO_INTRO = """\
14 simulated nights of an intent classifier, with a simulated labeling team. The limit is 5% novel traffic.
Nights 1 to 3 are quiet. On nights 4 to 6 a hard known class surges. From night 10 new classes arrive."""
_TITLES = {
    "ok": "nights ok",
    "undecided": "nights undecided",
    "breach": "nights in breach",
    "nights_to_detection": "nights to detection",
    "labels_spent": "labels spent",
    "audits": "audits",
    "false_ok_own_labels": "wrong: ok on own labels",
    "false_ok_carried": "wrong: ok, carried",
    "false_breach": "wrong: breach",
}


def demo(args: Namespace) -> None:
    data = Data(anchor_sampling="random", show=("text",))
    config, folder = (
        Config(name="demo", data=data, estimates=Estimates(segment="channel")),
        open_folder(args.out),
    )
    print(_DEMO_INTRO, file=sys.stderr)
    run_replay(folder, config, demo_table(), _DEMO, Team(), _engine(args.direct))
    monitor = open_monitor(args.out)
    draw_report(monitor.store, monitor.config)
    print(monitor.outcome().text)


def replay(args: Namespace) -> None:
    config = _config(args.config)
    table = read_table(args.table, config)
    rising = {1: 0.01, args.nights // 2 + 1: 0.12} if (table.labels < 0).any() else {}
    if not rising:
        output.warn([f"Every label of {args.table} is a known class, so no night has novel rows."])
    novel_mass = _schedule(args.novel_mass, "--novel-mass") if args.novel_mass else rising
    surge = _schedule(args.surge, "--surge") if args.surge else {}
    story = Story(args.nights, args.pool, args.anchors, args.first_anchors, novel_mass, surge, args.seed)
    team, folder = Team(args.delay, args.skip_rate, args.error_rate), open_folder(args.out)
    scores = {"cppol": run_replay(folder, config, table, story, team, _engine(args.direct)).score}
    monitor = open_monitor(args.out)
    draw_report(monitor.store, monitor.config)
    print("The same nights again, with audits sampled uniformly:", file=sys.stderr)
    uniform = config.model_copy(
        update={"labeling": config.labeling.model_copy(update={"sampling": "uniform"})}
    )
    with tempfile.TemporaryDirectory() as scratch:
        scores["uniform"] = run_replay(open_folder(scratch), uniform, table, story, team, run_directly).score
    folder.write("replay.json", to_json(scores, indent=2))
    if args.json:
        print(to_json(scores, indent=2).decode())
    else:
        _print_scores(scores)
        print(f"Report: {folder.location(REPORT_FILE)}")


def _engine(direct: bool) -> RunNight:
    if direct:
        return run_directly
    start_prefect()
    from flows.nightly import nightly

    return lambda location, night: nightly(location, night, report=False).record


def _config(location: str | None) -> Config:
    if location is None:
        return Config(name="replay", data=Data(anchor_sampling="known-only"))
    folder, name = split_location(location)
    try:
        config = parse_config(folder.read(name), location)
    except FileNotFoundError:
        raise InputError(f"There is no config at {location}.") from None
    # The days are simulated, and the simulated team needs nothing shown.
    columns = config.data.columns.model_copy(update={"timestamp": None})
    return config.model_copy(update={"data": config.data.model_copy(update={"columns": columns, "show": ()})})


def _schedule(text: str, flag: str) -> dict[int, float]:
    try:
        return {
            int(night or 1): float(share)
            for night, _, share in (part.rpartition(":") for part in text.split(","))
        }
    except ValueError:
        raise InputError(f"{flag} takes a list such as 0.01,15:0.12, not {text!r}.") from None


def _print_scores(scores: dict[str, Score]) -> None:
    rows = [
        (
            title,
            *("-" if (value := getattr(score, field)) is None else f"{value:,}" for score in scores.values()),
        )
        for field, title in _TITLES.items()
    ]
    output.table([(f"{scores['cppol'].nights} simulated nights", *scores), *rows])
