"""What became of a night's rows, and the checks on them."""

from pydantic import computed_field

from cppol.records.base import Frozen

# The causes in `Rows.left_out` that do not show a row to be another night's or monitor's.
MAY_BE_OURS = ("where_blank", "no_night")


class Rows(Frozen):
    pool: int  # measured rows
    calibration: int
    rejected: int  # pool rows that were set aside
    anchors: int = 0  # tonight's, with or without a usable label
    other_model: int = 0  # pool rows that a scan of format 1 or 2 left out, as another model's
    left_out: dict[str, int] = {}  # all pool rows that were left out, by their `inputs.LeftOut`
    rejected_anchors: int = 0  # of tonight's

    @computed_field  # type: ignore[prop-decorator]
    @property
    def read(self) -> int:
        """Every row of the night's pool files."""
        return self.pool + self.rejected + sum(self.left_out.values())


class Check(Frozen):
    name: str
    passed: bool
    detail: str = ""
    vouched: bool = False  # it failed, and data.vouch names it


class Rejected(Frozen):
    """Rows of one file that were set aside for one reason."""

    file: str
    reason: str
    rows: int
    examples: tuple[str, ...] = ()
