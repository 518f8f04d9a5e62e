"""`replay` and `demo`."""

import sys
import tempfile
from typing import Annotated

from cyclopts import Parameter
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
from flows.cli.options import Direct, Text, Whole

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


def demo(out: Annotated[str, Parameter(name="DIR")] = "cppol-demo", /, *, direct: Direct = False) -> None:
    """
    Args:
        out: a new folder for the monitor
    """
    data = Data(anchor_sampling="random", show=("text",))
    config, folder = (
        Config(name="demo", data=data, estimates=Estimates(segment="channel")),
        open_folder(out),
    )
    print(_DEMO_INTRO, file=sys.stderr)
    run_replay(folder, config, demo_table(), _DEMO, Team(), _engine(direct))
    monitor = open_monitor(out)
    draw_report(monitor.store, monitor.config)
    print(monitor.outcome().text)


def replay(
    file: str,
    /,
    *,
    out: str,
    config_file: Annotated[Text, Parameter(name="--config")] = None,
    nights: Whole = 30,
    pool: Whole = 5000,
    anchors: Whole = 100,
    first_anchors: Whole = 2000,
    novel_mass: Text = None,
    surge: Text = None,
    delay: Whole = 1,
    skip_rate: float = 0.0,
    error_rate: float = 0.0,
    seed: Whole = 0,
    json: bool = False,
    direct: Direct = False,
) -> None:
    """
    Args:
        file: rows with an id, a true label and the model's probabilities
        out: a new folder for the replayed monitor
        config_file: the cppol.toml to test; without it the defaults, with known-only anchors
        pool: rows each night
        anchors: rows each night
        first_anchors: rows on the first night
        novel_mass: such as 0.01,15:0.12 for 1% and, from night 15, 12%; by default that, rising half-way
        surge: such as 4:0.3, for 30% of the hardest known class from night 4
        delay: nights until the team answers
        skip_rate: the share of rows that the team skips
        error_rate: the share of rows that the team gets wrong
        json: print the results as JSON
    """
    config = _config(config_file)
    table = read_table(file, config)
    rising = {1: 0.01, nights // 2 + 1: 0.12} if (table.labels < 0).any() else {}
    if not rising:
        output.warn([f"Every label of {file} is a known class, so no night has novel rows."])
    shares = _schedule(novel_mass, "--novel-mass") if novel_mass else rising
    surges = _schedule(surge, "--surge") if surge else {}
    story = Story(nights, pool, anchors, first_anchors, shares, surges, seed)
    team, folder = Team(delay, skip_rate, error_rate), open_folder(out)
    scores = {"cppol": run_replay(folder, config, table, story, team, _engine(direct)).score}
    monitor = open_monitor(out)
    draw_report(monitor.store, monitor.config)
    print("The same nights again, with audits sampled uniformly:", file=sys.stderr)
    uniform = config.model_copy(
        update={"labeling": config.labeling.model_copy(update={"sampling": "uniform"})}
    )
    with tempfile.TemporaryDirectory() as scratch:
        scores["uniform"] = run_replay(open_folder(scratch), uniform, table, story, team, run_directly).score
    folder.write("replay.json", to_json(scores, indent=2))
    if json:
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
