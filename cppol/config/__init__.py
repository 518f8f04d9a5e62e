"""A monitor's settings, as frozen values."""

import datetime as dt
from collections.abc import Sequence
from typing import Annotated, Literal, Self, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, SecretStr, field_validator, model_validator

from cppol.config.data import Data
from cppol.config.judge import Judge
from cppol.config.kinds import Days, Level, Share, Text
from cppol.config.patterns import has_date
from cppol.config.queries import query_of
from cppol.config.sql import Sql
from cppol.labeling_tools.label_studio import LabelStudio
from cppol.labeling_tools.protocol import ToolSettings
from cppol.limits import MAX_SHEET_ROWS
from cppol.names import UNNAMED, ClassIndex, class_index, folded, places_of
from cppol.section import Section

ErrorRate = Annotated[float, Field(ge=0, lt=0.5)]
Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
INTERCEPT = "intercept"


class Expectations(Section):
    """The user's own Great Expectations suites, as JSON files."""

    anchors: Text | None = None
    pool: Text | None = None


class Report(Section):
    url: Annotated[str, Field(pattern=r"^https?://[^\s@]+$")] | None = None  # where people open it
    text: bool = True  # it may quote users' text


class Conformal(Section):
    alpha: Level = 0.1
    sets: Literal["lac", "aps", "class-conditional"] = "lac"
    novelty_threshold: float | None = None
    false_positive_rate: Level = 0.02  # calibrates the threshold when none is given
    max_mean_set_size: Annotated[float, Field(ge=1)] | None = None
    false_discovery_rate: Level | None = None

    @model_validator(mode="after")
    def _one_quantile(self) -> Self:
        if self.max_mean_set_size and self.sets == "class-conditional":
            raise ValueError('max_mean_set_size needs sets = "lac" or "aps", and not "class-conditional"')
        return self


class Score(Section):
    column: Text | None = None
    embedding: Text | None = None  # naming this column turns the adaptive score on
    neighbours: Annotated[int, Field(ge=1, le=1000)] = 15


class NovelMass(Section):
    method: Literal["exact", "dkw", "sequential"] = "exact"
    delta: Level = 0.05
    sequence: Literal["mixture", "kl", "bernstein", "hoeffding"] = "mixture"
    epoch_days: Days = 28


class Metric(Section):
    """A bounded number that each anchor carries, and optionally a prediction of it in every row."""

    column: Text
    predicted: Text | None = None
    bounds: tuple[float, float] = (0.0, 1.0)

    @field_validator("bounds")
    @classmethod
    def _ordered(cls, bounds: tuple[float, float]) -> tuple[float, float]:
        if bounds[0] >= bounds[1]:
            raise ValueError("must be [low, high] with low below high")
        return bounds


class Fit(Section):
    """A quantile of a metric, or its regression on some columns."""

    metric: Text
    kind: Literal["quantile", "least-squares", "logistic", "poisson"]
    q: Level | None = None
    features: Annotated[tuple[Text, ...], Field(max_length=10)] = ()
    inclusion: Text | None = None  # the column with each anchor's chance of being picked for the metric

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if self.kind == "quantile" and (self.q is None or self.features):
            raise ValueError("a quantile takes q, such as 0.9, and no features")
        if self.kind != "quantile" and self.q is not None:
            raise ValueError('q is only for kind = "quantile"')
        if len({INTERCEPT, *self.features}) <= len(self.features):
            raise ValueError(f"list each feature once, and leave out the {INTERCEPT}, which is always added")
        return self


class Estimates(Section):
    segment: Text | None = None
    metrics: dict[str, Metric] = {}
    fits: dict[str, Fit] = {}

    @model_validator(mode="after")
    def _fits_suit_their_metrics(self) -> Self:
        for name, fit in self.fits.items():
            if (metric := self.metrics.get(fit.metric)) is None:
                raise ValueError(f"fits.{name} needs the section [estimates.metrics.{fit.metric}]")
            low, high = metric.bounds
            if (fit.kind == "logistic" and (low < 0 or high > 1)) or (fit.kind == "poisson" and low < 0):
                needed = "within [0, 1]" if fit.kind == "logistic" else "from 0 up"
                raise ValueError(f"fits.{name} is {fit.kind}, so its metric's bounds must be {needed}")
            if metric.column in fit.features:
                raise ValueError(f"fits.{name} has its metric's own column among its features")
        return self

    @property
    def features(self) -> list[str]:
        return sorted({name for fit in self.fits.values() for name in fit.features})

    @property
    def inclusions(self) -> list[str]:
        return sorted({fit.inclusion for fit in self.fits.values() if fit.inclusion})


class Assumptions(Section):
    """What the user declares about novel rows' scores. Only the coverage floor uses it."""

    margin: float | None = None
    dominance: Annotated[float, Field(ge=1)] | None = None
    dominance_from: float | None = None

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if (self.dominance is None) != (self.dominance_from is None):
            raise ValueError("dominance and dominance_from go together")
        return self


class Policy(Section):
    max_novel_mass: Share = 0.05
    min_coverage: Share | None = None
    min_accuracy: Share | None = None
    max_unclear: Share | None = None  # with it, rows that stay `?` are not novel, and have this limit
    evidence_days: Annotated[int, Field(ge=0, le=366)] = 7
    max_lag_days: Annotated[int, Field(ge=0, le=366)] = 5
    rise_margin: Share = 0.02
    accepted: tuple[Text, ...] = ()  # labels with no class that do not count as novel

    @property
    def window_days(self) -> int:
        return max(1, self.evidence_days)

    def first_end(self, night: dt.date) -> dt.date:
        """The earliest night on which a window behind this night's verdict may end."""
        return night - dt.timedelta(self.max_lag_days if self.evidence_days else 0)

    def first_night(self, night: dt.date) -> dt.date:
        """The earliest night whose labels this night's verdict may rest on."""
        return self.first_end(night) - dt.timedelta(self.window_days - 1)


class Labeling(Section):
    max_per_request: Annotated[int, Field(ge=1, le=MAX_SHEET_ROWS)] = 500
    monthly_budget: Annotated[int, Field(ge=0)] = 5000
    settle_chance: Level = 0.85
    sampling: Literal["by-risk", "uniform"] = "by-risk"
    discovery_rows: Annotated[int, Field(ge=0, le=MAX_SHEET_ROWS)] = 50
    overdue_days: Days = 3
    expire_days: Days = 14
    aliases: dict[str, str] = {}
    guide: Text | None = None  # a table that describes the classes
    days: Annotated[tuple[Weekday, ...], Field(min_length=1)] = WEEKDAYS
    second_opinions: bool = True
    miss_rate: ErrorRate = 0  # both are for one answer
    false_novel_rate: ErrorRate = 0
    price: Annotated[float, Field(ge=0)] | None = None

    @field_validator("days", mode="before")
    @classmethod
    def _short_names(cls, days: object) -> object:
        """Takes "Monday" for "mon"."""
        if not isinstance(days, list | tuple):
            return days
        full = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
        names = (str(day).strip().lower() for day in days)
        return [name[:3] if any(one.startswith(name) for one in full) else name for name in names]

    @property
    def asks_again(self) -> bool:
        return self.second_opinions and self.monthly_budget > 0

    @property
    def lasting_misses(self) -> float:
        """The chance that a novel row ends up unmarked: at once, or by a second and a third answer."""
        missed = self.miss_rate
        return 1 - (1 - missed) * (1 - missed**2) if self.asks_again else missed

    @property
    def false_marks(self) -> float:
        """The chance that a known row is ever marked: by its first answer, or by the next two."""
        false = self.false_novel_rate
        return false + (1 - false) * false**2 if self.asks_again else false

    @property
    def false_confirmations(self) -> float:
        """The chance that two of three answers mark a known row."""
        false = self.false_novel_rate
        return false**2 * (3 - 2 * false) if self.asks_again else false

    @property
    def reserve(self) -> int:
        """The rows of each month's budget that are kept back for an alarm."""
        return min(self.max_per_request, self.monthly_budget // 2)

    @property
    def daily(self) -> bool:
        return set(self.days) == set(WEEKDAYS)


class Notify(Section):
    urls: tuple[SecretStr, ...] = ()
    heartbeat: SecretStr | None = None  # called after each night that does not fail
    keywords: bool = False  # a breach's notice may quote words from users' text


class Schedule(Section):
    cron: Text = "0 2 * * *"
    wait_minutes: Annotated[float, Field(ge=0, le=1440)] = 120
    catch_up_days: Annotated[int, Field(ge=0, le=3660)] = 14


class Compute(Section):
    workers: Annotated[int, Field(ge=1, le=1024)] | None = None  # None: as cores and memory allow
    dask_address: Text | None = None


class Config(Section):
    name: Annotated[str, Field(min_length=1, max_length=100)]
    timezone: str = "UTC"
    data: Data
    sql: Sql | None = None
    expectations: Expectations = Expectations()
    conformal: Conformal = Conformal()
    score: Score = Score()
    novel_mass: NovelMass = NovelMass()
    estimates: Estimates = Estimates()
    assumptions: Assumptions = Assumptions()
    policy: Policy = Policy()
    labeling: Labeling = Labeling()
    judge: Judge | None = None
    label_studio: LabelStudio | None = None
    notify: Notify = Notify()
    report: Report = Report()
    schedule: Schedule = Schedule()
    compute: Compute = Compute()

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f'{name!r} is not a time zone; use a name such as "Europe/Paris"') from None
        return name

    @model_validator(mode="after")
    def _guaranteed(self) -> Self:
        if self.score.embedding and self.novel_mass.method != "exact":
            raise ValueError('the adaptive score (score.embedding) needs novel_mass.method = "exact"')
        if self.score.embedding and self.scoreless:
            raise ValueError("the adaptive score (score.embedding) needs data.columns.confidence")
        return self

    @model_validator(mode="after")
    def _accepted_by_name(self) -> Self:
        for name in self.policy.accepted:
            if places_of(name, (UNNAMED, *self.data.columns.catch_all)):
                raise ValueError(
                    f"policy.accepted has {name!r}, which stands for any new topic; name the topics"
                )
        return self

    @model_validator(mode="after")
    def _own_name(self) -> Self:
        if self.policy.max_unclear is not None and "unclear" in self.estimates.metrics:
            raise ValueError("unclear is the name of the rule policy.max_unclear; rename the metric")
        return self

    @model_validator(mode="after")
    def _queries(self) -> Self:
        if not self.sql and (query_of(self.data.pools) or query_of(self.data.anchors)):
            raise ValueError('a query needs [sql] with connection = "env:NAME"')
        if query_of(self.data.pools) and not has_date(self.data.pools):
            raise ValueError("the query in data.pools must pick one night's rows, as with WHERE day = {date}")
        return self

    @model_validator(mode="after")
    def _judge_sees_what_the_team_does(self) -> Self:
        if self.judge and self.judge.url and not self.data.show:
            raise ValueError("judge.url is sent the columns of data.show, which is empty")
        if self.judge and self.judge.column and folded(self.judge.column) in map(folded, self.data.show):
            raise ValueError("data.show has judge.column, and the team must not see the judge's answers")
        return self

    @property
    def scoreless(self) -> bool:
        """Whether nothing tells one row's novelty from another's."""
        columns = self.data.columns
        return bool(columns.predicted) and not (columns.confidence or self.score.column)

    @property
    def embedding_column(self) -> str | None:
        """The embeddings that topics are found in."""
        return self.data.embedding or self.score.embedding

    @property
    def judge_columns(self) -> tuple[str, ...]:
        """The pool's columns that the judge reads."""
        if self.judge is None:
            return ()
        return (self.judge.column,) if self.judge.column else tuple(dict.fromkeys(self.data.show))

    @property
    def tool(self) -> ToolSettings | None:
        return next(filter(None, (getattr(self, key) for key in TOOL_SECTIONS)), None)

    def class_index(self, classes: Sequence[str]) -> ClassIndex:
        """Reads labels against these classes."""
        return class_index(classes, self.labeling.aliases, self.data.columns.catch_all, self.policy.accepted)

    def without_secrets(self) -> Self:
        return self.model_copy(update={key: Config.model_fields[key].default for key in SECRET_SECTIONS})

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def night_before(self, moment: dt.datetime | None = None) -> dt.date:
        """Yesterday in the monitor's zone, by the calendar, so that a change of clocks cannot shift it."""
        return (moment or dt.datetime.now(dt.UTC)).astimezone(self.zone).date() - dt.timedelta(1)


TOOL_SECTIONS = tuple(
    key
    for key, field in Config.model_fields.items()
    if set(get_args(field.annotation)) & set(ToolSettings.__subclasses__())
)
SECRET_SECTIONS = ("notify", "sql", *TOOL_SECTIONS)
