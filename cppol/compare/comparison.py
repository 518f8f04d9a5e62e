"""One comparison, from the stored answers and the candidate's file."""

import datetime as dt
from collections.abc import Iterator, Sequence
from functools import cache, partial

import pandas as pd

from cppol import phrases
from cppol.cell_text import quoted
from cppol.compare import calibration
from cppol.compare import trial as trials
from cppol.compare.candidate import read_candidate
from cppol.compare.figures import Comparison, Counts, Holdout, NewClass, Traffic, Verdict
from cppol.compare.rows import Pair, Unseen, labeled_rows
from cppol.compare.traffic import UnseenSample
from cppol.compare.trial import Trial
from cppol.config import Config
from cppol.errors import InputError
from cppol.evidence.night import StoredNight
from cppol.evidence.spans import together
from cppol.phrases import listed
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.estimates import Estimate
from cppol.store.store import Store
from cppol.summary.periods import readable_nights, served

_COMMONEST = 10
_SHEETS_TRIED = 12  # a file is matched against the trials of so many of the newest
_FEW_ROWS, _WEAK_RECALL = 5, 0.7
_ADVICE = "Score the newest nights' whole pools with the candidate, and add --ask."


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
    ask: bool = False,
) -> tuple[Comparison, Store]:
    """The present model is the largest version of `last`. They are compared on its rows.

    `calibrate` and `ask` change the store, uncommitted.
    """
    record, notes, unseen = store.record(last), list[str](), Unseen(unseen_from)

    def start_for(end: dt.date) -> dt.date:
        week = end - dt.timedelta(config.policy.window_days - 1)
        return max(filter(None, (first, unseen_from)), default=week)

    if (start := start_for(record.date)) > record.date:
        raise InputError(f"No night is stored from {start} to {record.date}. See `cppol status`.")
    tonight = StoredNight.of(store, config, record.date)
    present = tonight.scan.models[0]
    briefs = [one for one in store.manifest.briefs(last=record.date) if present.key in served([one])]
    nights = readable_nights(store, config, briefs, notes)
    recent = [night for night in nights if night.date >= start]
    uniform = {night.date: calibration.uniform_rows(night) for night in recent if calibrate}
    labeled = labeled_rows(nights, present.name, unseen, config, uniform)
    wanted = labeled[labeled["unseen"]]
    candidate = read_candidate(location, config, wanted, classes, scores=calibrate, every_row=ask)
    key_to = cache(lambda end: trials.trial_key(store, candidate, start_for(end), end, unseen))
    asked = [one for one in store.manifest.requests if one.trial and last in (None, one.night)]
    own = [one for one in asked[-_SHEETS_TRIED:] if one.trial == key_to(one.night)]
    if own and own[-1].night != record.date:  # a trial keeps its nights when later ones are stored
        again = partial(compare, first=first, unseen_from=unseen_from, classes=classes, calibrate=calibrate)
        return again(store, config, location, last=own[-1].night, ask=ask)
    if asked and not own and asked[-1].night >= start:
        notes.append(f"{asked[-1].sheet} was for other answers or flags, so its trial does not go on here.")
    pair, trial, kept = Pair(*map(config.class_index, (present.classes, candidate.classes))), None, None
    if ask or own:
        trial = trials.trial_of(
            store, config, recent, present.name, key_to(record.date), candidate, pair, labeled, unseen
        )
        recent = trial.nights
    elif len(wanted) and not len(candidate.outputs):
        raise InputError(
            f"{candidate.file} has none of the holdout's rows, such as {quoted(wanted['id'].iloc[0])}. "
            "Score the rows that `cppol labels --export` marks as holdout, and keep their id and night."
        )
    rows = pair.rows(labeled.join(candidate.outputs.drop(columns=["id", "row"])))
    if calibrate:
        calibration.refuse_to_calibrate(record.model, candidate.model, config)
        anchors = calibration.calibration_rows({night.date: uniform[night.date] for night in recent}, rows)
        store = calibration.keep(store, config, record.date, candidate, anchors)
        kept = (anchors["truth"] >= 0).sum()

    rows = rows[rows["label"] != GAP]
    period = together(store, config, recent, anchors=False, version=present.name)
    samples, about = (period.samples, f"traffic like {period.about}") if period else ((), "no traffic")
    drawn = UnseenSample(samples, rows, unseen, config.novel_mass.delta, about)
    lines = served(briefs)[present.key]
    sizes = trial.sizes if trial else {sample.date: lines[sample.date].rows for sample in samples}
    difference = trial.difference(config.novel_mass.delta) if trial else drawn.accuracy_difference()
    verdict, reason = _verdict(difference, trial)
    action = _ADVICE if verdict == "undecided" and not trial else ""
    if trial and ask:
        store, action = trials.ask(store, config, trial, tonight, difference)
    found = Comparison(
        verdict=verdict,
        reason=reason,
        next_action=action,
        present=record.model,
        candidate=candidate.model,
        traffic=Traffic(
            nights={date: size / sum(sizes.values()) for date, size in sizes.items() if size},
            accuracy_difference=difference,
            novel_mass=drawn.novel_mass(),
        ),
        trial=trial and trial.counts(store),
        holdout=_holdout(rows[rows["unseen"] & ~rows["again"]]),
        new_classes=tuple(
            _new_class(candidate.classes[at], at, rows[~rows["again"]], drawn) for at in pair.new
        ),
        calibration_rows=kept,
        notes=(),
    )
    return found.but(notes=(*notes, *_notes(found, config, bool(classes)))), store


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


def _verdict(found: Estimate, trial: Trial | None) -> tuple[Verdict, str]:
    where = "the rows that its file scores" if trial and trial.is_partial else "traffic"
    if found.lower > 0:
        return "better", f"The candidate is more accurate on {where}."
    if found.upper < 0:
        return "worse", f"The candidate is less accurate on {where}."
    if trials.is_negligible(found):
        return "undecided", f"The two are within half a point of each other on {where}."
    if trial:
        rows = f"{phrases.plural(len(trial.differing), 'row')} of {trial.rows:,}"
        so_far = f"Labels for {found.labels:,} of those cannot tell" if found.labels else "None has a label"
        return "undecided", f"The two differ on {rows}. {so_far} yet."
    rows = phrases.plural(found.labels, "random row")
    return "undecided", f"The holdout is too small to tell which is more accurate: it has {rows}."


def _notes(found: Comparison, config: Config, classes_given: bool) -> Iterator[str]:
    holdout, new = found.holdout, found.new_classes
    if holdout.unscored and not found.trial:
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
