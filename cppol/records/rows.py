"""What became of a night's rows, and the checks on them."""

from cppol.records.base import Frozen


class Rows(Frozen):
    pool: int  # measured rows
    calibration: int
    rejected: int  # rows of the pool and of tonight's anchors that were set aside
    anchors: int = 0  # tonight's, with or without a usable label
    other_model: int = 0  # pool rows left out because another model scored them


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
