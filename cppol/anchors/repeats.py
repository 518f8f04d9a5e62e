"""Anchors that a day has more than once, as in an export with a row for each annotation."""

import pandas as pd

from cppol.cell_text import quoted
from cppol.errors import InputError
from cppol.records.cells import GAP

Frames = list[pd.DataFrame]

# These may differ between the answers for one row. Arrays are left out, since they cannot be compared.
_OF_THE_ANSWER = ["name", "label", "conformity", "text", "probabilities", "embedding"]


def one_row_each(scored: Frames, bare: Frames, across_files: bool) -> tuple[Frames, Frames]:
    """Answers that agree are one, and those that differ a gap. A gap gives way to a real answer."""
    frames = scored + bare
    if not frames or not pd.concat([frame["id"] for frame in frames]).duplicated().any():
        return scored, bare
    rows = pd.concat(frames, keys=range(len(frames)))
    repeats = rows[rows["id"].duplicated(keep=False)]
    outputs = repeats.drop(columns=_OF_THE_ANSWER, errors="ignore")
    _refuse(
        outputs.drop_duplicates(outputs.columns.drop("file")),
        "They differ in more than the label, so give each its own id.",
    )
    if not across_files:
        _refuse(
            outputs.drop_duplicates(), "If a file came twice, remove it, or set data.drop_repeats = true."
        )
    ranked = repeats.assign(gap=repeats["label"] == GAP).sort_values(["gap", "name"])
    answers = ranked[~ranked["gap"]].groupby("id")["label"].nunique()
    dropped = rows.index.isin(ranked.index[ranked["id"].duplicated()])
    disputed = rows["id"].isin(answers.index[answers > 1])
    rows = rows.assign(label=rows["label"].mask(disputed, GAP), name=rows["name"].mask(disputed, "?"))
    keep, frame_of = ~dropped, rows.index.get_level_values(0)
    merged = [
        frame.assign(**{key: rows.loc[frame_of == at, key].to_numpy() for key in ("label", "name")})[
            keep[frame_of == at]
        ]
        for at, frame in enumerate(frames)
    ]
    return merged[: len(scored)], [frame for frame in merged[len(scored) :] if len(frame)]


def _refuse(rows: pd.DataFrame, remedy: str) -> None:
    if (repeated := rows["id"].duplicated()).any():
        first = rows["id"][repeated].iloc[0]
        files = " and ".join(rows["file"][rows["id"] == first].unique())
        raise InputError(
            f"{files}: duplicate ids in a day's anchors, such as {quoted(repr(first))} "
            f"({repeated.sum():,} in all). {remedy}"
        )
