"""`summary`."""

import datetime as dt
from collections.abc import Callable, Sequence
from typing import Annotated, get_args

from cyclopts import Parameter

from cppol import phrases
from cppol.pipeline.monitor import open_monitor
from cppol.records.estimates import Estimate
from cppol.records.rules import RULES
from cppol.summary.figures import ModelFigures, Period, Table
from cppol.summary.periods import MIN_RECALL, Unit, summarise
from cppol.summary.tables import flat, mistakes
from cppol.views import exports
from cppol.views.wording import number, number_span
from flows.cli import output
from flows.cli.options import Date, Dir, Text

_VERSIONS_SHOWN = 6
_DASH = "A dash means too few labels."
_AGREEMENT = "Agreement is with most answers, on rows that were asked again. Those are harder than most."


def summary(
    location: Dir,
    /,
    *,
    by: Unit = "month",
    first: Annotated[Date | None, Parameter(name="--from")] = None,
    last: Annotated[Date | None, Parameter(name="--to")] = None,
    table: Table = "periods",
    min_recall: float = MIN_RECALL,
    json: bool = False,
    out: Text = None,
) -> None:
    """
    Args:
        by: weeks start on Monday
        first: by default the first stored night
        last: by default the newest
        table: what to print, or to write with --out
        min_recall: a class is weak if its recall is provably below this
        json: print every figure as JSON
        out: a .csv or .parquet file
    """
    monitor = open_monitor(location)
    output.warn(monitor.store.manifest.sheet_problems())
    tables = get_args(Table) if json else (table, "models") if table == "periods" and not out else (table,)
    span = first or dt.date.min, last or dt.date.max
    found = summarise(monitor.store, monitor.config, by, *span, min_recall, tables=tables)
    if out:
        exports.save_table(monitor.folder, monitor.config.data, rows := flat(found, table), out)
    if json:
        print(found.model_dump_json(indent=2, ensure_ascii=True))
    elif out:
        print(f"Wrote {phrases.plural(len(rows), 'row')} to {out}")
    elif not found.periods:
        print(
            "No night is stored in that range."
            if first or last
            else "No night is stored yet. Start with `cppol run`."
        )
    else:
        for period in found.periods:
            _heading(period)
            _PRINTERS[table](period)
            output.say([*period.notes, ""])
        level = phrases.limit(1 - monitor.config.novel_mass.delta)
        print(_AGREEMENT if table == "labelers" else f"Each interval holds on its own, at {level}. {_DASH}")


def _heading(period: Period) -> None:
    model = f", model {period.model.name}" if period.model.name else ""
    if period.models[1:]:
        model = f", {len(period.models):,} versions"
    cost = "" if period.cost is None else f", which cost {period.cost:,.2f}"
    sizes = f"{phrases.plural(period.nights, 'night')}, {phrases.plural(period.rows, 'row')}"
    spent = f"{phrases.plural(period.labels, 'label')} spent"
    output.say([f"{period.first} to {period.last}{model}: {sizes}, {spent}{cost}"])


def _figures(period: Period) -> None:
    rows = [("", "estimate", "interval", "labels", "gaps", "about")]
    for name, found in period.figures():
        if name in RULES and found is not period.metrics.get(name):
            name, ends = RULES[name].title, (phrases.percent(found.estimate), _span(found))
            ends = ("-", "too few labels") if found.says_little else ends
        else:
            ends = number(found.estimate), number_span(found.lower, found.upper)
        rows.append((name, *ends, f"{found.labels:,}", f"{found.gaps:,}", found.about))
    if rows[1:]:
        output.table(rows)
    if period.models[1:]:
        print_models(period.models[-_VERSIONS_SHOWN:])
    if period.models[:-_VERSIONS_SHOWN]:
        print("--table models has the earlier versions too.")
    if period.labels_saved:
        print(
            f"For accuracy, the model's outputs saved about {phrases.plural(period.labels_saved, 'label')}."
        )
    if period.confusions:
        output.say([f"Commonest mistakes: {mistakes(period.confusions)}."])
    _weak(period)


def print_models(models: Sequence[ModelFigures]) -> None:
    rows = [
        (
            one.name or f"({phrases.plural(one.classes, 'class', 'classes')})",
            phrases.dates(one.first_night, one.last_night),
            *(f"{count:,}" for count in (one.rows, one.accuracy.labels if one.accuracy else 0)),
            *(
                f"{phrases.percent(it.estimate)} ({_span(it)})" if it and not it.says_little else "-"
                for it in (one.novel_mass, one.accuracy)
            ),
            ", ".join(one.weak_classes[:3]),
        )
        for one in models
    ]
    output.table([("version", "served", "rows", "labels", "novel mass", "accuracy", "weak classes"), *rows])


def _weak(period: Period) -> None:
    if (recalls := period.recalls) is None:
        return
    bar = phrases.limit(period.min_recall)
    weak = ", ".join(f"{name} (at most {phrases.at_most(bound)})" for name, bound in recalls.weak.items())
    said = [f"Recall is provably below {bar} for: {weak}."] if weak else []
    if recalls.untold:
        classes = phrases.plural(recalls.untold, "class", "classes")
        said.append(f"For {classes}, labels are too few to tell whether recall is below {bar}.")
    if likeliest := ", ".join(f"{name} (about {recall:.0%})" for name, recall in recalls.likeliest.items()):
        said.append(f"The likeliest, as hints: {likeliest}.")
    if needs := sorted(one.labels_needed for one in period.classes if one.labels_needed):
        said.append(f"About {needs[len(needs) // 2]:,} labels in a period would tell for half of them.")
    output.say([" ".join(said) or f"Each class's recall is at least {bar}."])


def _classes(period: Period) -> None:
    rows = [
        (
            one.name,
            *map(_span, (one.share, one.precision, one.recall)),
            "weak" if one.weak else f"needs {one.labels_needed:,} labels" if one.labels_needed else "",
            mistakes(one.confusions[:2]),
        )
        for one in period.classes
    ]
    if period.accuracy:
        output.table([("class", "share", "precision", "recall", "", "commonest mistakes"), *rows])
        print(f"These are about {period.accuracy.about}.")
    _weak(period)


def _segments(period: Period) -> None:
    rows = [
        (
            one.name,
            phrases.percent(one.share),
            *map(_span, (one.novel_mass, one.accuracy, one.coverage)),
            mistakes(one.confusions[:2]),
        )
        for one in period.segments
    ]
    if rows and period.accuracy:
        output.table(
            [("segment", "share", "novel mass", "accuracy", "coverage", "commonest mistakes"), *rows]
        )
        print(f"These are about {period.accuracy.about}.")
        if period.coverage and period.coverage.left_out != period.accuracy.left_out:
            print(f"Coverage is about {period.coverage.about}.")
    elif period.accuracy:
        print("No figures by segment. Their column is named in estimates.segment.")


def _labelers(period: Period) -> None:
    rows = [
        (
            one.name,
            *(f"{count:,}" for count in (one.answers, one.skips, one.refused, one.novel)),
            f"{one.agreed:,} of {one.compared:,}",
            f"{one.known_missed:,} of {one.known_rows:,}",
        )
        for one in period.labelers
    ]
    output.table(
        [("labeler", "answers", "skips", "refused", "novel", "agreement", "known rows missed"), *rows]
    )


def _span(found: Estimate | None) -> str:
    return phrases.span(found.lower, found.upper) if found and not found.says_little else "-"


_PRINTERS: dict[Table, Callable[[Period], None]] = {
    "periods": _figures,
    "models": lambda period: print_models(period.models),
    "classes": _classes,
    "segments": _segments,
    "labelers": _labelers,
}
