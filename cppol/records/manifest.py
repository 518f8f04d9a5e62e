"""The manifest: the whole state of a store at one commit. A file that it does not lead to is unused."""

import datetime as dt
from itertools import takewhile

from cppol.records.base import Frozen, Verdict
from cppol.records.fingerprint import Fingerprint, Reach
from cppol.records.history import Brief
from cppol.records.labelers import TrackRecord
from cppol.records.ledger import Hint, Notice, Request
from cppol.records.tally import Tally

FORMAT = 3


class Basis(Frozen):
    """What else a night's record rests on. A change here needs no scan."""

    measuring: str = ""  # the settings that turn a scan into figures
    answers: str = ""
    epoch: str = ""  # the earlier nights of its epoch
    policy: str = ""
    evidence: str = ""  # the earlier nights whose labels it may carry
    holds: str = ""  # the doubts that its traffic is whole


class Epoch(Frozen):
    """The running counts of the time-uniform bounds, up to and with one night."""

    key: str
    start: dt.date
    calibration: int = 0
    ranks: tuple[int, ...] = ()
    thresholds: tuple[float, ...] = ()
    above: tuple[int, ...] = ()
    trials: int = 0
    left_out: int = 0  # pool rows that were rejected, or are anchors too


class Asked(Frozen):
    """What a run found when it last opened a night's requests."""

    key: str = ""  # changes with all that this rests on
    held: str = ""  # why labels that the night needs were not asked for
    pace: str = ""  # the setting that would fit a slow team


class Night(Frozen):
    brief: Brief
    records: tuple[str, ...]  # one for each revision
    scan: str
    fingerprint: Fingerprint
    reach: Reach
    basis: Basis
    epoch: Epoch
    new_classes: dict[str, int]
    key: str = ""  # changes with all that later nights read from it
    late_anchors: bool = False  # its random anchors came after answers to its sample
    sample_anchors: str | None = None  # the file of its sampled rows that calibrate later nights
    tallies: dict[str, Tally] = {}  # what it adds to its epoch's intervals
    team: TrackRecord = TrackRecord()
    asked: Asked = Asked()


class Intake(Frozen):
    """A returned sheet, or a labeling tool's project, as it was last read."""

    version: str
    content: str
    nights: tuple[dt.date, ...]
    problems: tuple[str, ...]
    digests: dict[dt.date, str] = {}  # of its lines for each night, so as to skip unchanged ones


class Failure(Frozen):
    cause: str
    nightly: bool  # it was a run's own night, and not one of a backfill
    of_input: bool  # the run had set out to read the night's files


class CandidateAnchors(Frozen):
    """Unseen rows that a model scored before it shipped, which calibrate it after this night."""

    night: dt.date
    path: str


class Manifest(Frozen):
    format: int = FORMAT
    commit: int = 0
    migrated: int = 0  # the files of commits up to this one are in an earlier format
    stamp: str = ""  # of the run that made this commit
    nights: dict[dt.date, Night] = {}
    folders: dict[dt.date, tuple[str, ...]] = {}  # the stamps under which each night has files
    pruned: tuple[str, ...] = ()  # the scans whose per-row predictions were freed
    requests: tuple[Request, ...] = ()
    answers: dict[dt.date, str] = {}
    sources: dict[str, Intake] = {}
    outbox: tuple[Notice, ...] = ()
    announced: tuple[str, ...] = ()
    announced_verdict: Verdict | None = None
    failures: dict[dt.date, Failure] = {}  # nights whose last run failed
    candidates: dict[str, CandidateAnchors] = {}  # by Model.key
    pages: dict[str, tuple[str, ...]] = {}  # only as stored: the files with each long list's first entries

    def briefs(self, first: dt.date = dt.date.min, last: dt.date = dt.date.max) -> list[Brief]:
        return [night.brief for night in self.between(first, last)]

    def present(self, date: dt.date) -> dt.date:
        """This date, or the newest night if later. An old night asks now, so that no closed month pays."""
        return max([date, *self.nights])

    def between(self, first: dt.date, last: dt.date) -> list[Night]:
        """Oldest first. A short range costs the same however long the history is."""
        days = (last - first).days + 1
        dates = (
            (first + dt.timedelta(n) for n in range(days)) if days < len(self.nights) else sorted(self.nights)
        )
        return [self.nights[date] for date in dates if first <= date <= last and date in self.nights]

    def previous(self, date: dt.date) -> Night | None:
        if date > dt.date.min and (night := self.nights.get(date - dt.timedelta(1))):
            return night
        before = [other for other in self.nights if other < date]
        return self.nights[max(before)] if before else None

    def breaches_since(self, date: dt.date) -> dt.date:
        """The first night of the unbroken run of breaches that leads up to this one, with its classes."""
        briefs = self.briefs(last=date)[::-1]
        earlier = (brief for brief in briefs if brief.date < date)
        run = takewhile(
            lambda one: one.verdict == "breach" and one.class_keys & briefs[0].class_keys, earlier
        )
        return min((brief.date for brief in run), default=date)

    def hints(self, date: dt.date) -> tuple[Hint, ...]:
        """The largest groups of unfamiliar rows, from the discovery request of this run of breaches."""
        start = self.breaches_since(date)
        sheets = [r for r in self.requests if r.purpose == "discovery" and start <= r.night <= date]
        return sheets[-1].hints if sheets else ()

    def sheet_problems(self) -> tuple[str, ...]:
        return tuple(problem for source in self.sources.values() for problem in source.problems)

    def requests_of(self, night: dt.date) -> list[Request]:
        return [request for request in self.requests if request.night == night]

    def requests_about(self, night: dt.date) -> list[Request]:
        """Its own requests, and later ones that hold some of its rows."""
        return [request for request in self.requests if request.night == night or night in request.earlier]

    def answer_files(self, night: dt.date) -> list[str]:
        """Answers are filed under their request's night."""
        nights = {night, *(request.night for request in self.requests_about(night))}
        return [self.answers[date] for date in sorted(nights) if date in self.answers]
