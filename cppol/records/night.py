"""A night's record: what `cppol show --json` prints."""

import datetime as dt
from collections.abc import Sequence
from typing import Literal, Protocol, TypeVar

from cppol.records.base import Frozen, Purpose, RuleName, Verdict
from cppol.records.estimates import Estimate, NightEstimates
from cppol.records.rows import Check, Rejected, Rows
from cppol.records.rules import RULES
from cppol.records.screening import JudgeFigures, Poll
from cppol.stats.results import Guarantee


class Model(Frozen):
    name: str | None  # the value of the `model` column
    classes: int
    key: str  # changes with the name or the class list


class Flagged(Frozen):
    """The pool rows with a p-value up to this one, other than anchors."""

    false_discovery_rate: float
    p_value: float
    rows: int
    false: int  # at most this many are of known classes, at level delta


class Conformal(Frozen):
    quantile: float | None  # None: infinite, or one for each class
    known: int
    novel: int
    fallback: int
    alpha: float
    sets: str
    novelty_threshold: float | None  # None: infinite
    class_quantiles: dict[str, float | None] = {}
    set_sizes: dict[int, int]  # rows by the size of their set; a NOVEL row has size 0
    false_novel: int  # at most this many NOVEL rows are of known classes, at level delta
    miscovered: int | None = None  # at most this many known rows have a set without their class, likewise
    max_mean_set_size: float | None = None
    level: float | None = None  # in place of alpha, if that cap made the sets smaller
    flagged: Flagged | None = None

    def recipe(self) -> str:
        return f"{self.sets} at {self.alpha}" + (
            f", capped at {self.max_mean_set_size}" if self.max_mean_set_size else ""
        )


class LabelFree(Frozen):
    """Lower bounds on the novel mass. None: the score in use gives that method no guarantee."""

    exact: float
    dkw: float | None
    mix_robust: float
    sequential: float | None


class Method(Frozen):
    method: str
    guarantee: Guarantee
    delta: float
    about: str
    note: str = ""


class Drift(Frozen):
    """Whether the newest known anchors score higher than the older ones."""

    p_value: float
    drifted: bool


class NovelMass(Frozen):
    label_free: LabelFree
    labeled: Estimate | None
    methods: dict[str, Method]  # for each label-free bound
    drift: Drift
    epoch_start: dt.date | None


class CoverageFloor(Frozen):
    floor: float
    detection_rate: float
    assumptions: tuple[str, ...]


class Window(Frozen):
    """What labels prove about the traffic of a run of nights. Both ends are included."""

    first: dt.date
    last: dt.date
    rows: int
    labels: int
    estimate: float
    lower: float
    upper: float
    left_out: int = 0  # nights in between that are missing, failed or not whole
    version: str = ""  # its key, if one version served all of these rows
    model: str | None = None  # that version's name, if these are only its rows, of nights that had others
    read_for: str | None = None  # a version that serves now, and lacks classes that these rows' own had
    superseded: bool = False  # other versions serve now, which may have mended a breach

    @property
    def mean_night(self) -> float:
        return self.rows / ((self.last - self.first).days + 1 - self.left_out)


class ModelLine(Model):
    """A version that served a night. Its figures are of its own rows, on that night and the ones before."""

    rows: int
    calibration: int  # anchors of known classes that it scored
    class_key: str  # changes with its classes
    novel_mass: Window | None = None
    accuracy: Window | None = None
    breaches: dict[RuleName, Window] = {}  # of its own, that stand


_Version = TypeVar("_Version", bound="_HasRows")


class _HasRows(Protocol):
    @property
    def rows(self) -> int: ...


def serving(versions: Sequence[_Version]) -> list[_Version]:
    """Those with a hundredth of a night's rows, and the largest. The others count only in the whole."""
    total = sum(one.rows for one in versions)
    return [one for one in versions if 100 * one.rows >= total or one is versions[0]]


class Rule(Frozen):
    verdict: Verdict
    limit: float
    basis: Literal["labels", "carried", "label-free", "none"]
    carried_from: dt.date | None = None
    reason: str
    window: Window | None = None
    nearest: Window | None = None  # with no verdict: the narrowest recent window
    uncleared: Window | None = None  # of the breaches that stand, the one with the largest nights
    alarm: bool = False  # scores or newer labels point to a breach that labels have not proved


class Group(Frozen):
    """A predicted class or a segment, and how many of its rows were marked NOVEL."""

    name: str
    rows: int
    novel: int


class Scores(Frozen):
    """Calibration and pool rows, counted between the same score edges."""

    name: str
    edges: tuple[float, ...]
    calibration: tuple[int, ...]
    pool: tuple[int, ...]


class RequestNote(Frozen):
    id: str
    purpose: Purpose
    rows: int
    sheet: str
    why: str


class Measures(Frozen):
    """A night's figures, which no policy changes."""

    date: dt.date
    model: Model  # the version with most rows
    models: tuple[ModelLine, ...] = ()  # all of them, the largest first
    rows: Rows
    conformal: Conformal  # counts of all rows, and the largest version's thresholds
    novel_mass: NovelMass
    estimates: NightEstimates
    coverage_floor: CoverageFloor | None  # None without an upper bound on the novel mass
    new_classes: dict[str, int]  # novel labels in tonight's anchors and answers, with counts
    # Where NOVEL rows gather.
    gathering: dict[Literal["predicted", "segment"], tuple[Group, ...]]  # the 20 with most NOVEL rows
    scores: Scores
    checks: tuple[Check, ...]
    rejected: tuple[Rejected, ...]
    warnings: tuple[str, ...]
    # Evidence that failed a data check, and so decides nothing: the labeled intervals, or the scores.
    doubted: tuple[Literal["labels", "scores"], ...] = ()
    accepted_labels: tuple[str, ...] = ()  # not novel, though the label-free bounds count them
    judge: JudgeFigures | None = None

    def labeled(self) -> dict[RuleName, Estimate]:
        """The intervals from this night's own labels, by the rule that reads each."""
        found: dict[RuleName, Estimate | None] = {
            "novel_mass": self.novel_mass.labeled,
            "accuracy": self.estimates.accuracy,
            "coverage": self.estimates.coverage,
        }
        every = {name: found.get(name, self.estimates.metrics.get(name)) for name in RULES}
        return {
            name: estimate for name, estimate in every.items() if estimate and "labels" not in self.doubted
        }


class Record(Measures):
    revision: int
    verdict: Verdict
    reason: str
    # The last night of the window behind the verdict, unless that is this night alone.
    carried_from: dt.date | None
    rules: dict[RuleName, Rule]
    label_free_method: str  # the bound that the policy read
    next_action: str
    later_actions: tuple[str, ...] = ()
    requests: tuple[RequestNote, ...]
    # The last night of a window whose labels showed that the scores measure drift, and not novel mass.
    scores_refuted_on: dt.date | None = None
    # The judge's polls before a rise that labels cannot refute, since no answer has ever named a new class.
    judge_rose_from: Poll | None = None
    holds: tuple[str, ...] = ()  # why its traffic may not be whole; with one, it is never ok
    # These are set when it is shown, and never stored.
    failure: str | None = None  # why the night's last run failed
    outdated: bool = False  # it is the newest night, and was judged under other settings

    def scores_in_doubt(self) -> bool:
        """Whether a data check, the drift test or labels say that known rows are unlike the anchors."""
        sets, rate = self.conformal, self.estimates.detection_rate
        too_impure = rate and rate.precision and (1 - rate.precision.upper) * sets.novel > sets.false_novel
        refuted = (
            self.scores_refuted_on or too_impure
        ) and not self.accepted_labels  # those would explain it
        return bool("scores" in self.doubted or self.novel_mass.drift.drifted or refuted)

    @property
    def window(self) -> Window | None:
        """The oldest window of the rules that gave the verdict."""
        windows = [
            rule.window for rule in self.rules.values() if rule.window and rule.verdict == self.verdict
        ]
        return min(windows, key=lambda window: window.last, default=None)
