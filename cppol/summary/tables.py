"""A summary as flat tables, to export."""

from collections.abc import Iterable, Mapping

import pandas as pd

from cppol.records.estimates import Estimate
from cppol.summary.figures import Confusion, Labeler, ModelFigures, Period, PeriodList, Recalls, Table

_ENDS = ("estimate", "lower", "upper", "labels")
_RULES = ("novel_mass", "accuracy", "coverage")
_OWN = {
    "periods": ("nights", "rows", "labels", "cost", "labels_saved"),
    "models": ("name", "classes", "first_night", "last_night", "nights", "rows"),
    "classes": ("name", "predicted_rows", "weak", "recall_at_most", "labels_needed"),
    "segments": ("name", "rows", "share"),
    "labelers": tuple(Labeler.model_fields),
}


def flat(summary: PeriodList, table: Table) -> pd.DataFrame:
    """A row for each period, or for each of its versions, classes, segments or labelers."""
    names = {"classes": ("share", "precision", "recall"), "labelers": ()}.get(table, _RULES)
    metrics = [name for period in summary.periods for name in period.metrics if table == "periods"]
    ends = (*_ENDS, "rows") if table in ("periods", "models") else _ENDS
    rows = []
    for period in summary.periods:
        for one in [period] if table == "periods" else getattr(period, table):
            figures = {name: getattr(one, name) for name in names}
            figures |= {f"metric_{name}": period.metrics.get(name) for name in metrics}
            whole = one if isinstance(one, ModelFigures) else period  # whose nights the figures are about
            model = one.name if isinstance(one, ModelFigures) else period.model.name
            row: dict[str, object] = {"first": period.first, "last": period.last, "model": model}
            row |= {name: getattr(one, name) for name in _OWN[table]} | _columns(figures, ends)
            if isinstance(one, Period | ModelFigures):
                row["weak_classes"] = "; ".join(one.weak_classes)
            if isinstance(one, Period):
                recalls = one.recalls or Recalls()
                row |= {
                    "untold_classes": one.recalls and recalls.untold,
                    "likeliest_weak": "; ".join(recalls.likeliest),
                }
            if not isinstance(one, Labeler):
                about = whole.accuracy
                row |= {
                    "about": about and about.about,
                    "left_out": about and "; ".join(map(str, about.left_out)),
                }
            if not isinstance(one, Labeler | ModelFigures):
                row["confusions"] = mistakes(one.confusions)
            rows.append(row)
    empty = ["first", "last", "model", *_OWN[table], *_columns(dict.fromkeys(names), ends)]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=empty)


def mistakes(confusions: Iterable[Confusion]) -> str:
    return "; ".join(
        f"{one.label or '(novel)'} taken for {one.predicted} ({one.labels})" for one in confusions
    )


def _columns(figures: Mapping[str, Estimate | None], ends: Iterable[str]) -> dict[str, object]:
    return {f"{name}_{end}": getattr(found, end, None) for name, found in figures.items() for end in ends}
