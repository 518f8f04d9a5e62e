"""One comparison, from the stored answers and the candidate's file."""

import datetime as dt
from collections.abc import Iterator, Sequence
from typing import Literal

import pandas as pd

from cppol import phrases
from cppol.compare import calibration
from cppol.compare.candidate import read_candidate
from cppol.compare.figures import Comparison, Counts, Holdout, NewClass, Traffic
from cppol.compare.rows import Unseen, judged, labeled_rows, new_classes
from cppol.compare.traffic import UnseenSample
from cppol.config import Config
from cppol.errors import DamagedStoreError, InputError
from cppol.evidence.night import StoredNight
from cppol.evidence.period import PeriodSample
from cppol.evidence.spans import together
from cppol.inputs.formats.header import listed
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.store.store import Store

_COMMONEST = 10
_FEW_ROWS, _WEAK_RECALL = 5, 0.7


def compare(
    store: Store,
    config: Config,
    location: str,
    *,
    first: dt.date | None = None,
    last: dt.date | None = None,
    unseen_from: dt.date | None = None,
    classes: Sequence[str] = (),
    calibrate: bool = False,
) -> tuple[Comparison, Store]:
    """The present model is that of `last`. The store changes only with `calibrate`, and is not committed."""
    record, notes, unseen = store.record(last), list[str](), Unseen(unseen_from)
    present, last = record.model, record.date
    if (start := max(filter(None, (first, unseen_from)), default=None)) and start > last:
        raise InputError(f"No night is stored from {start} to {last}. See `cppol status`.")
    nights = list(_nights(store, config, last, notes))
    start = start or last - dt.timedelta(config.policy.window_days - 1)
    recent = list(_with_traffic(store, [night for night in nights if night.date >= start], unseen, notes))
    uniform = {night.date: calibration.uniform_rows(night) for night in recent if calibrate}
    rows = labeled_rows(nights, unseen, config, uniform)
    candidate = read_candidate(location, config, rows[rows["unseen"]], classes, scores=calibrate)
    known, index = StoredNight.of(store, config, last).classes, config.class_index(candidate.classes)
    new = new_classes(known, index)
    rows, kept = judged(rows, candidate, known, index, new), None
    if calibrate:
        calibration.refuse_to_calibrate(present, candidate.model, config)
        anchors = calibration.calibration_rows(uniform, rows)
        store, kept = calibration.keep(store, config, last, candidate, anchors), (anchors["truth"] >= 0).sum()

    rows = rows[rows["label"] != GAP]
    sizes = {night.date: unseen.count(night) for night in recent}
    period = together(store, config, recent, anchors=False) or PeriodSample([], config.novel_mass.delta)
    drawn = UnseenSample(period, sizes, rows, unseen)
    difference = drawn.accuracy_difference(new)
    verdict: Literal["better", "worse", "undecided"] = (
        "better" if difference.lower > 0 else "worse" if difference.upper < 0 else "undecided"
    )
    traffic = Traffic(
        nights={date: size / sum(drawn.sizes.values()) for date, size in drawn.sizes.items() if size},
        accuracy_difference=difference,
        novel_mass=drawn.novel_mass(),
        labels_needed=drawn.labels_needed() if verdict == "undecided" else None,
    )
    found = Comparison(
        verdict=verdict,
        reason=_reason(verdict, traffic),
        present=present,
        candidate=candidate.model,
        traffic=traffic,
        holdout=_holdout(rows[rows["unseen"] & ~rows["again"]]),
        new_classes=tuple(_new_class(candidate.classes[at], at, rows[~rows["again"]], drawn) for at in new),
        calibration_rows=kept,
        notes=(),
    )
    return found.but(notes=(*notes, *_notes(found, config, bool(classes)))), store


def _nights(store: Store, config: Config, last: dt.date, notes: list[str]) -> Iterator[StoredNight]:
    """The present model's."""
    manifest = store.manifest
    for brief in manifest.briefs(last=last):
        if brief.model.key == manifest.nights[last].brief.model.key:
            try:
                night = StoredNight.of(store, config, brief.date)
                night.check_readable()
            except DamagedStoreError as error:
                notes.append(f"{brief.date} is left out: {error}")
            else:
                yield night


def _with_traffic(
    store: Store, nights: Sequence[StoredNight], unseen: Unseen, notes: list[str]
) -> Iterator[StoredNight]:
    for night in nights:
        if night.date in store.manifest.failures:
            notes.append(f"The traffic of {night.date} is left out: its last run failed.")
        elif night.stored.pruned and not unseen.start:
            notes.append(f"The traffic of {night.date} is left out: `cppol prune` freed its rows.")
        else:
            yield night


def _counts(rows: pd.DataFrame) -> Counts:
    was, now = rows["was_right"], rows["is_right"]
    return Counts(
        rows=len(rows),
        present_right=was.sum(),
        candidate_right=now.sum(),
        fixed=(now & ~was).sum(),
        broken=(was & ~now).sum(),
    )


def _holdout(unseen: pd.DataFrame) -> Holdout:
    fresh = unseen[unseen["scored"] & ~unseen["copy"]]
    rows = fresh[fresh["name"] != ""]

    def commonest(names: "pd.Series[str]") -> dict[str, int]:
        counts = names.value_counts().sort_index().nlargest(_COMMONEST)
        return {str(name): count for name, count in counts.items()}

    return Holdout(
        **dict(_counts(rows)),
        known=_counts(rows[rows["label"] >= 0]),
        broken_classes=commonest(rows["name"][rows["was_right"] & ~rows["is_right"]]),
        still_novel=commonest(rows["name"][rows["truth"] == NOVEL_LABEL]),
        unnamed=len(fresh) - len(rows),
        copies=(unseen["scored"] & unseen["copy"]).sum(),
        unscored=(~unseen["scored"]).sum(),
    )


def _new_class(name: str, place: int, rows: pd.DataFrame, drawn: UnseenSample) -> NewClass:
    own = rows[rows["truth"] == place]
    right = own["is_right"][own["scored"] & ~own["copy"]]
    return NewClass(
        name=name,
        training_rows=(~own["unseen"]).sum(),
        rows=len(right),
        right=right.sum(),
        recall=right.mean() if len(right) else None,
        traffic_recall=drawn.recall(place),
    )


def _reason(verdict: str, traffic: Traffic) -> str:
    found = traffic.accuracy_difference
    if verdict != "undecided":
        return f"The candidate is {'more' if verdict == 'better' else 'less'} accurate on traffic."
    rows = phrases.plural(found.labels, "row")
    reason = (
        f"The holdout is too small to tell which is more accurate on traffic: it has {rows} drawn at random."
    )
    if traffic.labels_needed:
        return f"{reason} About {traffic.labels_needed:,} would likely tell."
    return f"{reason} They show next to no difference." if found.labels else reason


def _notes(found: Comparison, config: Config, classes_given: bool) -> Iterator[str]:
    holdout, new = found.holdout, found.new_classes
    if holdout.unscored:
        yield (
            f"The candidate's file lacks {phrases.plural(holdout.unscored, 'holdout row')}. "
            "Export the labels again, and score them all."
        )
    if gaps := found.traffic.accuracy_difference.gaps:
        yield (
            f"The intervals take {phrases.plural(gaps, 'drawn row')} at the worst, for want of an answer, "
            "a class's name or the candidate's output."
        )
    if holdout.copies:
        yield f"The counts leave out {phrases.plural(holdout.copies, 'copy', 'copies')} of training rows."
    if holdout.unnamed:
        yield f"The counts leave out {phrases.plural(holdout.unnamed, 'novel row')} whose class has no name."
    if weak := [one.name for one in new if one.recall is not None and one.recall < _WEAK_RECALL]:
        yield f"Recall on the holdout is below {_WEAK_RECALL} for {listed(weak)}. Gather more examples."
    if few := [one.name for one in new if one.rows < _FEW_ROWS]:
        yield f"The holdout is too small to tell the recall of {listed(few)}: under {_FEW_ROWS} rows each."
    if holdout.still_novel and (unused := [one.name for one in new if not one.rows + one.training_rows]):
        yield f"No label names {listed(unused)}. Add the team's name for it to labeling.aliases."
    if config.data.columns.classes and not classes_given:
        yield "The candidate's classes are taken from data.columns.classes. If they differ, give --classes."
    if config.labeling.miss_rate or config.labeling.false_novel_rate:
        yield "These figures take the labels as right, and do not allow for the declared errors of the team."
