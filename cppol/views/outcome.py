"""A night in about ten lines of plain words, for the terminal and the Prefect artifact."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cppol import phrases
from cppol.cell_text import with_cells
from cppol.config import Config
from cppol.records.estimates import Estimate, Fitted
from cppol.records.night import ModelLine, Record
from cppol.records.rules import RULES
from cppol.store.store import Store
from cppol.views import claims
from cppol.views.contents import REPORT_FILE
from cppol.views.night import NightView, shown_record
from cppol.views.wording import confidence, number, number_span

_WARNINGS_SHOWN = 3
_NAMES_SHOWN = 5
_NEW_LINE = "\n" + " " * 15


@dataclass(frozen=True, repr=False)
class Outcome:
    """A night, as a run or the store gives it."""

    record: Record
    text: str
    problems: tuple[str, ...]  # of the run, such as a sheet that it could not read

    @property
    def verdict(self) -> str:
        return self.record.verdict

    @property
    def state(self) -> str:
        """The verdict; or "failed" or "outdated", if it cannot be relied on."""
        return NightView.of_record(self.record).state

    @property
    def reason(self) -> str:
        return self.record.reason

    def to_dict(self) -> dict[str, Any]:
        """What `cppol show --json` prints."""
        return self.record.model_dump(mode="json")

    def __repr__(self) -> str:
        return "\n".join([self.text, *(f"Warning: {phrases.printable(one)}" for one in self._problems)])

    def _repr_html_(self) -> str:
        from cppol.views.page import render_night

        return render_night(self.record, self._problems)

    @property
    def _problems(self) -> list[str]:
        return list(map(with_cells, self.problems))


def outcome(
    store: Store,
    config: Config,
    night: dt.date | None = None,
    revision: int | None = None,
    problems: tuple[str, ...] = (),
) -> Outcome:
    record = shown_record(store, config, night, revision)
    stored, view = store.manifest.nights[record.date], NightView.of_record(record)
    current = record.revision == stored.brief.revision
    requests = store.manifest.requests_of(record.date)
    since = store.manifest.breaches_since(record.date) if record.verdict == "breach" else record.date
    lines = {
        "Why": record.reason,
        "Since": f"The breach was first found on {since}." if since < record.date else "",
        **({} if record.failure else _figures(record, view)),
        "Request": next((f"{r.id}: {r.why}" for r in requests if r.status == "open" and current), ""),
        "Warning": _first(record.warnings),
        "Next": record.next_action,
        "Rows": _rows(store, stored.scan) if current else "",
        "Report": store.folder.location(REPORT_FILE),
    }
    head = f"{config.name}, night {record.date} (revision {record.revision}): {view.title}"
    text = "\n".join([head, *(f"  {title + ':':<13}{line}" for title, line in lines.items() if line)])
    return Outcome(record, phrases.printable(text), problems)


def _figures(record: Record, view: NightView) -> dict[str, str]:
    rows, sets, accepted = record.rows, record.conformal, record.accepted_labels
    scores = (
        f"at least {phrases.at_least(view.scores_bound or 0)} ({record.label_free_method}) "
        f"and {phrases.at_least(record.novel_mass.label_free.mix_robust)} (mix-robust)"
    )
    caveat = claims.scores_caveat(record)
    pool = (
        f"{phrases.plural(rows.pool, 'row')}: {sets.known:,} known, {sets.fallback:,} fallback, "
        f"{sets.novel:,} NOVEL"
        + (f"; {rows.rejected:,} set aside" if rows.rejected else "")
        + (f"; {sum(rows.left_out.values()):,} left out" if rows.left_out else "")
        + f". {phrases.plural(rows.calibration, 'anchor')} calibrate."
    )
    versions = record.models[:_NAMES_SHOWN] if record.models[1:] else ()
    return {
        "Novel mass": _figure(view, record, "novel_mass")
        + ("." if caveat else f". From scores alone, {scores}."),
        "Accepted": f"{_interval(record.estimates.accepted)}." if accepted else "",
        "Scores": caveat and f"Unlike the anchors: {scores}. {caveat}",
        "Accuracy": f"{_figure(view, record, 'accuracy')}.",
        "Versions": _NEW_LINE.join(map(_version, versions)),
        "Fits": _NEW_LINE.join(_fit(name, fit) for name, fit in record.estimates.fits.items()),
        "Pool": " ".join(filter(None, [pool, claims.of_the_batch(record), claims.detected(record)])),
        "Judge": " ".join(record.judge.sentences()) if record.judge else "",
        "New classes": phrases.some(
            [f"{name} ({n:,})" for name, n in record.new_classes.items()], _NAMES_SHOWN
        ),
    }


def rule_rows(record: Record) -> Iterator[tuple[str, ...]]:
    """Each rule's name, verdict, limit, interval, nights and labels. None of it is users' text."""
    view = NightView.of_record(record)
    for name, rule in record.rules.items():
        labels = f"{found.labels:,}" if (found := view.figure(name)) else "-"
        yield (
            RULES[name].title,
            rule.verdict if view.state == view.verdict else view.state,
            phrases.limit(rule.limit),
            view.span(name),
            view.nights(name),
            labels,
        )


def _rows(store: Store, scan: str) -> str:
    if scan in store.manifest.pruned:
        return "Freed by `cppol prune`."
    there = store.folder.list(f"{scan}/predictions/")
    return store.folder.location(f"{scan}/predictions") if there else "No longer in the store."


def _figure(view: NightView, record: Record, rule: str) -> str:
    if (shown := view.figure(rule)) is None:
        return _interval(None)
    if shown.first == record.date:
        return _interval(
            record.labeled()[rule].but(estimate=shown.estimate, lower=shown.lower, upper=shown.upper)
        )
    labels = phrases.plural(shown.labels, "label")
    return f"{phrases.percent(shown.estimate)} ({view.span(rule)} for {view.nights(rule)}, from {labels})"


def _interval(estimate: Estimate | None) -> str:
    if estimate is None:
        return "Not estimated: this night has no labels of sampled traffic"
    return (
        f"{phrases.percent(estimate.estimate)} ({phrases.span(estimate.lower, estimate.upper)} with "
        f"{phrases.limit(1 - estimate.delta)} confidence, from {phrases.plural(estimate.labels, 'label')}"
        + (f" and {phrases.plural(estimate.gaps, 'gap')})" if estimate.gaps else ")")
    )


def _version(line: ModelLine) -> str:
    said = [f"{line.name or '(no name)'}: {phrases.plural(line.rows, 'row')}"]
    for title, found in (("novel mass", line.novel_mass), ("accuracy", line.accuracy)):
        if found:
            said.append(f"{title} {phrases.span(found.lower, found.upper)}")
    return ", ".join([*said, "in breach"] if line.breaches else said) + "."


def _fit(name: str, fit: Fitted) -> str:
    if not fit.terms:
        return f"{name}, {fit.title}: not estimated. {fit.refused}"
    first = next(iter(fit.terms.values()))
    figures = ", ".join(
        (f"{term} " if len(fit.terms) > 1 else "")
        + f"{number(one.estimate)} ({number_span(one.lower, one.upper)})"
        for term, one in fit.terms.items()
    )
    return (
        f"{name}, {fit.title}: {figures}; {confidence(first.delta)} confidence, asymptotic, from "
        f"{phrases.plural(first.labels, 'label')}. {first.note}"
    ).rstrip()


def _first(warnings: tuple[str, ...]) -> str:
    rest = len(warnings) - _WARNINGS_SHOWN
    return " ".join(warnings[:_WARNINGS_SHOWN]) + (f" (And {rest:,} more: see --json.)" if rest > 0 else "")
