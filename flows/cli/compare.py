"""`compare`."""

import math
from contextlib import nullcontext
from typing import Annotated

from cyclopts import Parameter

from cppol import phrases
from cppol.compare import comparison
from cppol.compare.figures import Comparison, Counts, VersionComparison
from cppol.compare.versions import compare_versions, has_served
from cppol.errors import InputError
from cppol.pipeline.monitor import locked, open_monitor
from cppol.pipeline.runs import publish_requests, run_answers
from cppol.pipeline.steps import Steps
from cppol.records.estimates import Estimate
from flows.cli import output
from flows.cli.options import Date, Dir
from flows.cli.summary import print_models


def compare(
    location: Dir,
    /,
    *,
    candidate: str,
    first: Annotated[Date | None, Parameter(name="--from")] = None,
    last: Annotated[Date | None, Parameter(name="--to")] = None,
    unseen_from: Date | None = None,
    classes: Annotated[list[str] | None, Parameter(consume_multiple=1)] = None,
    ask: bool = False,
    calibrate: bool = False,
    json: bool = False,
) -> None:
    """
    Args:
        candidate: its outputs for the holdout of `labels --export`, in the pool's form, with id and night.
            For --ask, its outputs for recent pools. Or the name of a version that has served
        first: the first night of the traffic; by default that of the newest window
        last: the last, whose model is the present one; by default the newest
        unseen_from: it was trained on no row from this night on, so judge it on all of those
        classes: all of its classes, where the config lists the present model's
        ask: take answers in, and open a sheet of rows on which the two differ until there is a verdict
        calibrate: keep its outputs for the uniformly drawn rows, to calibrate its first nights
        json: print every figure as JSON
    """
    with locked(location) if calibrate or ask else nullcontext(open_monitor(location)) as opened:
        if has_served(opened.store, candidate):
            if ask or calibrate or unseen_from or classes:
                raise InputError(
                    f"{candidate} is a version that has served. These flags need a file of its outputs."
                )
            _versions(compare_versions(opened.store, opened.config, candidate, first, last), json)
            return
        monitor = run_answers(opened, Steps()) if ask else opened
        found, store = comparison.compare(
            monitor.store,
            monitor.config,
            candidate,
            first=first,
            last=last,
            unseen_from=unseen_from,
            classes=classes or (),
            calibrate=calibrate,
            ask=ask,
        )
        monitor = publish_requests(monitor, store, Steps())
        monitor.store.commit()
    output.warn(monitor.problems if ask else monitor.store.manifest.sheet_problems())
    if json:
        print(found.model_dump_json(indent=2, ensure_ascii=True))
        return
    output.say([f"{found.verdict}: {found.reason}"])
    _traffic(found)
    if found.holdout.rows or found.new_classes:
        _holdout(found)
    output.say(["", *found.notes] if found.notes else [])
    if found.calibration_rows is not None:
        name = f"the model {found.candidate.name}" if found.candidate.name else "an unnamed model"
        rows = phrases.plural(found.calibration_rows, "row")
        output.say([f"\nKept {rows} to calibrate {name} with these {found.candidate.classes:,} classes."])
    output.say(["", found.next_action] if found.next_action else [])


def _versions(found: VersionComparison, json: bool) -> None:
    if json:
        print(found.model_dump_json(indent=2, ensure_ascii=True))
        return
    output.say([f"{found.verdict}: {found.reason}", ""])
    print_models([found.present, found.candidate])
    output.say(["", *found.notes] if found.notes else [])


def _traffic(found: Comparison) -> None:
    change, trial = found.traffic.accuracy_difference, found.trial
    if not change.labels:
        return
    print(f"\nAbout {change.about}. Each interval holds on its own, at {phrases.limit(1 - change.delta)}.")
    if trial:
        labeled = f"the candidate fixes {trial.fixed:,} and breaks {trial.broken:,}"
        print(f"They differ on {trial.differing:,} of those rows. Of the labeled ones, {labeled}.")
    ends = f"{_points(math.floor(1000 * change.lower))} to {_points(math.ceil(1000 * change.upper))}"
    shares = {"still novel": found.traffic.novel_mass}
    shares |= {f"recall of {one.name}": one.traffic_recall for one in found.new_classes}
    output.table(
        [
            ("", "estimate", "interval", "random rows"),
            (
                "change in accuracy, in points",
                _points(round(1000 * change.estimate)),
                ends,
                f"{change.labels:,}",
            ),
            *((name, *_share(share), f"{share.labels:,}") for name, share in shares.items() if share.labels),
        ]
    )


def _holdout(found: Comparison) -> None:
    holdout = found.holdout
    print("\nThe holdout's own rows. Many were picked, so these counts are not about traffic.")
    output.table(
        [
            ("", "rows", "present right", "candidate right", "fixed", "broken"),
            ("all", *_counts(holdout)),
            ("known classes", *_counts(holdout.known)),
        ]
    )
    if found.new_classes:
        print()
        rows = (
            (
                one.name,
                *(f"{count:,}" for count in (one.training_rows, one.rows, one.right)),
                "-" if one.recall is None else f"{one.recall:.2f}",
            )
            for one in found.new_classes
        )
        output.table([("new class", "rows to train on", "holdout rows", "right", "recall"), *rows])
    for title, names in (("Broken", holdout.broken_classes), ("Still novel", holdout.still_novel)):
        if names:
            output.say([f"{title}: {', '.join(f'{name} ({count:,})' for name, count in names.items())}."])


def _counts(one: Counts) -> list[str]:
    return [f"{getattr(one, name):,}" for name in Counts.model_fields]


def _points(tenths: int) -> str:
    return f"{tenths / 10:+.1f}"


def _share(found: Estimate) -> tuple[str, str]:
    return phrases.percent(found.estimate), phrases.span(found.lower, found.upper)
