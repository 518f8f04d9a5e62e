"""`replay` and `demo`."""

import sys
import tempfile
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from pydantic_core import to_json

from cppol import phrases
from cppol.config import Config
from cppol.config.data import Data
from cppol.config.file import parse_config
from cppol.config.judge import Judge
from cppol.errors import InputError
from cppol.pipeline.monitor import open_monitor
from cppol.replay.demo import run_demo
from cppol.replay.periods import Periods, real_days
from cppol.replay.run import Replay, RunNight, run_directly
from cppol.replay.score import Conduct, Score, Truth, night_by_night
from cppol.replay.spreadsheet import NIGHTS, ROWS, spreadsheet
from cppol.replay.tables import read_table
from cppol.replay.team import Team
from cppol.replay.traffic import Story, simulated_days
from cppol.store.folders import open_folder, split_location
from cppol.views.contents import REPORT_FILE
from cppol.views.overview import draw_report
from flows.cli import output
from flows.cli.engine import start_prefect
from flows.cli.options import Date, Direct, Period, Text, Whole

_TITLES = {
    "labels": "labels",
    "ok": "nights ok",
    "undecided": "nights undecided",
    "breach": "nights in breach",
    "nights_to_detection": "nights to detection",
    "claims": "windows with a verdict",
    "false_claims": "false claims",
    "false_ok_carried": "nights over the limit, shown a window's ok",
    "false_breach": "nights within the limit, shown a breach",
    "alarm_audits": "audits after an alarm",
}
_NIGHTS_FILE = "nights.csv"


def demo(out: Annotated[str, Parameter(name="DIR")] = "cppol-demo", /, *, direct: Direct = False) -> None:
    """
    Args:
        out: a new folder for the monitor
    """
    run_demo(open_folder(out), _engine(direct))
    monitor = open_monitor(out)
    draw_report(monitor.store, monitor.config)
    print(f"\n{monitor.outcome().text}")


def replay(
    file: str,
    /,
    *,
    out: str,
    config_file: Annotated[Text, Parameter(name="--config")] = None,
    judge: Text = None,
    by: Period = None,
    first: Annotated[Date | None, Parameter(name="--from")] = None,
    last: Annotated[Date | None, Parameter(name="--to")] = None,
    time: Text = None,
    nights: Whole | None = None,
    pool: Whole | None = None,
    anchors: Whole | None = None,
    first_anchors: Whole = 2000,
    novel_mass: Text = None,
    surge: Text = None,
    hidden: Text = None,
    weekend: float | None = None,
    crowded: bool = False,
    delay: Whole = 1,
    weekdays: bool = False,
    skip_rate: float = 0.0,
    error_rate: float = 0.0,
    false_novel_rate: float = 0.0,
    seed: Whole = 0,
    json: bool = False,
    direct: Direct = False,
) -> None:
    """
    Args:
        file: rows with an id, a true label and the model's probabilities
        out: a new folder for the replayed monitor
        config_file: the cppol.toml to test; without it the defaults, with known-only anchors
        judge: a column with a judge's answers, in place of the config's [judge]
        by: follow the table's timestamps, with each day, week or month as one night
        first: a day of the first period; the rows before it give the anchors
        last: a day of the last period
        time: the column of timestamps; by default the config's, or the one obvious column
        nights: simulated nights; 30 by default
        pool: rows each night; by default 5000, or all of a real period's
        anchors: rows each simulated night; 100 by default
        first_anchors: rows on the first night
        novel_mass: such as 0.01,15:0.12 for 1% and, from night 15, 12%; by default that, rising half-way
        surge: such as 4:0.3, for 30% of the hardest known class from night 4
        hidden: such as 15:1, for novel rows that all score like known ones from night 15
        weekend: a Saturday's or Sunday's rows, as a share of --pool
        crowded: a week's novel rows all come on its weekdays
        delay: working days until the team answers
        weekdays: the team does not work on Saturdays and Sundays
        skip_rate: the share of rows that the team skips
        error_rate: the share of rows that the team gets wrong
        false_novel_rate: the share of rows that the team wrongly calls new
        json: print the results as JSON
    """
    config = _config(config_file, time, judge)
    team = Team(delay, skip_rate, error_rate, false_novel_rate, weekdays)
    if seed < 0:
        raise InputError("--seed must be 0 or more.")
    unit = by or ("day" if first or last or time else None)
    if unit:
        simulating = {"--nights": nights, "--anchors": anchors, "--novel-mass": novel_mass, "--surge": surge}
        simulating |= {"--hidden": hidden, "--crowded": crowded or None}
        if given := [
            flag for flag, value in (simulating | {"--weekend": weekend}).items() if value is not None
        ]:
            raise InputError(f"{given[0]} is for simulated days, and this replay follows the table's own.")
        if weekdays and unit != "day":
            raise InputError(f"--weekdays needs --by day: a {unit} has no weekday.")
        periods = Periods(unit, first, last, first_anchors, pool, seed)
        table = read_table(file, config, timed=True)
        days, warnings = real_days(table, periods)
        if config.data.anchor_sampling == "random":
            warnings.append(
                "The anchors are known rows from before the first period, so they are known-only."
            )
        output.warn(warnings)
        config = periods.config(config)
        heading = f"{phrases.plural(len(days), unit)}, {days[0].title} to {days[-1].title}"
    else:
        table, nights = read_table(file, config), 30 if nights is None else nights
        rising = {1: 0.01, nights // 2 + 1: 0.12} if (table.labels < 0).any() else {}
        if not rising:
            output.warn([f"Every label of {file} is a known class, so no night has novel rows."])
        story = Story(
            nights=nights,
            pool=5000 if pool is None else pool,
            anchors=100 if anchors is None else anchors,
            first_anchors=first_anchors,
            novel_mass=_schedule(novel_mass, "--novel-mass") or rising,
            surge=_schedule(surge, "--surge"),
            seed=seed,
            hidden=_schedule(hidden, "--hidden"),
            weekend=1 if weekend is None else weekend,
            crowded=crowded,
        )
        days = simulated_days(table, story, config.data.anchor_sampling == "random", config.night_before())
        heading = phrases.plural(nights, "simulated night")

    folder = open_folder(out)
    if config.judge and config.judge.url:
        most = phrases.plural(sum(min(len(day.pool), config.judge.max_rows) for day in days), "row")
        output.warn([f"This replay calls {config.judge.url} as real nights would, for up to {most}."])
    ways = {"cppol": Replay(folder, table, team, seed, _engine(direct)).start(config).run(days).conduct()}
    monitor = open_monitor(out)
    draw_report(monitor.store, monitor.config)

    def rerun(how: str, **changes: object) -> Conduct:
        print(f"The same nights again, {how}:", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            again = Replay(open_folder(scratch), table, team, seed)
            return again.start(config.model_copy(update={"judge": None} | changes)).run(days).conduct()

    if config.judge:
        ways["no_judge"] = rerun("with no judge")
    ways["uniform"] = ways["cppol"]
    if by_risk := config.labeling.sampling != "uniform":
        uniform = config.labeling.model_copy(update={"sampling": "uniform"})
        ways["uniform"] = rerun("with a uniform sample", labeling=uniform)
    ways["spreadsheet"] = spreadsheet(table, days, team, config, seed)
    truth = Truth(table, days, config.policy.max_novel_mass)
    scores = {name: truth.score(conduct) for name, conduct in ways.items()}
    folder.write("replay.json", to_json(scores, indent=2))
    folder.write(_NIGHTS_FILE, night_by_night(table, days, ways).to_csv(index=False).encode())
    if json:
        print(to_json(scores, indent=2).decode())
        return
    _print_scores(heading, {name: score for name, score in scores.items() if by_risk or name != "uniform"})
    if config.judge:
        saved = scores["no_judge"].labels - scores["cppol"].labels
        print(f"The judge saved {phrases.plural(saved, 'label') if saved > 0 else 'nothing'}.")
    print(f"The spreadsheet labels {ROWS} random rows every {NIGHTS} {unit or 'night'}s.")
    print(f"Night by night: {folder.location(_NIGHTS_FILE)}")
    stand_in = f" (it shows each {unit} as one day, with {days[0].title} as {days[0].night})"
    print(f"Report: {folder.location(REPORT_FILE)}{stand_in if unit in ('week', 'month') else ''}")


def _engine(direct: bool) -> RunNight:
    if direct:
        return run_directly
    start_prefect()
    from flows.nightly import nightly

    return lambda location, night: nightly(location, night, report=False).record


def _config(location: str | None, time: str | None, judge: str | None) -> Config:
    config = Config(name="replay", data=Data(anchor_sampling="known-only"))
    guide = None
    if location is not None:
        folder, name = split_location(location)
        try:
            config = parse_config(folder.read(name), location)
        except FileNotFoundError:
            raise InputError(f"There is no config at {location}.") from None
        if guide := config.labeling.guide:  # the replayed monitor is in another folder
            guide = guide if "://" in guide or Path(guide).is_absolute() else folder.location(guide)
    columns = config.data.columns.model_copy(update={"timestamp": time or config.data.columns.timestamp})
    judging = Judge(column=judge) if judge else config.judge
    show = config.data.show if judging and judging.url else ()  # the simulated team needs nothing shown
    data = config.data.model_copy(update={"columns": columns, "show": show})
    labeling = config.labeling.model_copy(update={"guide": guide})
    return config.model_copy(update={"data": data, "judge": judging, "labeling": labeling})


def _schedule(text: str | None, flag: str) -> dict[int, float]:
    try:
        return {
            int(night or 1): float(share)
            for night, _, share in (part.rpartition(":") for part in (text.split(",") if text else ()))
        }
    except ValueError:
        raise InputError(f"{flag} takes a list such as 0.01,15:0.12, not {text!r}.") from None


def _print_scores(heading: str, scores: dict[str, Score]) -> None:
    rows = [
        (
            title,
            *("-" if (value := getattr(score, field)) is None else f"{value:,}" for score in scores.values()),
        )
        for field, title in _TITLES.items()
    ]
    output.table([(heading, *scores), *rows])
