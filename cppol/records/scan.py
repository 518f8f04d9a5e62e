"""What one pass over a night's input leaves behind: enough to measure it again without the input."""

from cppol.names import canonical
from cppol.records.base import Frozen, digest
from cppol.records.night import Conformal, Model, ModelLine, Scores
from cppol.records.rows import Check, Rejected, Rows
from cppol.records.screening import Screening


class VersionScan(Frozen):
    """The rows of a night that one version of the model served."""

    name: str  # the value of the `model` column, or ""
    key: str  # changes with the name or the classes
    classes: tuple[str, ...]
    listed: tuple[str, ...]  # as the config gave them, if it did
    order: tuple[int, ...] = ()  # the classes' places, as the log's columns or list have them
    rows: int
    calibration: int
    conformal: Conformal  # its false_novel depends on δ, and is left at the trivial bound
    # The label-free side leaves out pool rows that are anchors too.
    rank_counts: tuple[int, ...]
    group_sizes: tuple[int, ...]
    group_counts: tuple[tuple[int, ...], ...]
    novel_p_value: float  # the largest among NOVEL rows
    novel_anchors: int  # NOVEL rows that are anchors too

    @property
    def line(self) -> ModelLine:
        return ModelLine(
            name=self.name or None,
            classes=len(self.classes),
            key=self.key,
            rows=self.rows,
            calibration=self.calibration,
            class_key=digest(*map(canonical, self.classes)),
        )


class Scan(Frozen):
    models: tuple[VersionScan, ...]  # the largest first
    classes: tuple[
        str, ...
    ]  # of them all; the places of classes in its cells and candidates are in this list
    rows: Rows
    rows_key: str  # changes with the pool's ids, top classes and top probabilities
    score_key: str  # changes with the meaning of the score
    anchors_key: str  # lets later nights reuse tonight's anchors without a lookup in the pool
    random_anchors: bool
    learned_score: bool
    float32: bool = False  # every value was compared at that precision
    own_score: bool  # the score is not 1 − max p
    fitted_thresholds: int
    metrics: dict[str, str]  # a digest of each one's settings
    metric_sums: dict[str, dict[str, float]]
    scores: Scores  # of the largest version, as `above` is
    checks: tuple[Check, ...]
    rejected: tuple[Rejected, ...]
    warnings: tuple[str, ...]
    parts: tuple[str, ...]  # the per-row Parquet files, in pool order
    # The version of each input file by its name: under "pool", and under each day for its anchors.
    files: dict[str, dict[str, str]] = {}
    lowest_rows: int = 0  # the candidates for the sample, in sample.parquet
    unsampled: int = 0  # pool rows that tonight's random anchors cannot have been drawn from
    logged: int | None = None  # classes with a probability in each row of a partial log; 0: only a name
    fit_rows_key: str = ""  # changes with the values in fit-rows.parquet; "" if there is no such file
    above: tuple[tuple[float, int], ...] = ()  # scores that an epoch may freeze, and the rows above each
    sketch: tuple[int, ...] = ()  # the lowest of the rows' keys, in order, which show rows that come again
    alike: float = 1  # the chance that two of its rows have the same top class and probability
    screening: Screening | None = None  # None: it had no judge

    @property
    def model(self) -> Model:
        largest = self.models[0]
        return Model(name=largest.name or None, classes=len(largest.classes), key=largest.key)

    @property
    def recipe(self) -> str:
        return self.models[0].conformal.recipe()

    @property
    def lists(self) -> dict[str, str]:
        """By a version's name: a digest of the classes that the config listed for it."""
        return {one.name: digest(one.listed) for one in self.models if one.listed}

    def version(self, name: str) -> VersionScan:
        return next(one for one in self.models if one.name == name)


class SampleAnchors(Frozen):
    """A night's sampled rows, answered or not, by column, as later nights calibrate with them."""

    score_name: str
    id_key: tuple[int, ...]
    version: tuple[str, ...]  # its key; `label` and `predicted` count that version's classes
    label: tuple[int, ...]
    predicted: tuple[int, ...]
    confidence: tuple[float, ...]
    score: tuple[float, ...]
    lac: tuple[float, ...]  # the label's conformity score, for each kind of set
    aps: tuple[float, ...]
    logged: int | None = None  # as in its scan
