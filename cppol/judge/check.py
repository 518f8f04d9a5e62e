"""What `cppol check` says of the judge: how it does on a few anchors, and what a night will send it."""

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import suppress

import pandas as pd

from cppol import inputs, phrases
from cppol.config import Config
from cppol.errors import InputError
from cppol.inputs import Shard
from cppol.judge import prompt
from cppol.judge.protocol import Question
from cppol.judge.screening import judge_for, planned_ticks, poll_rows
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.screening import MOST_RATE
from cppol.scan.merge import NewScan
from cppol.scan.prepare import Prepared
from cppol.store.folders import Folder
from cppol.store.folders.local import LocalFolder
from cppol.store.folders.scratch import Scratch

_ROWS, _NOVEL_ROWS = 12, 4


def try_judge(monitor: Folder, config: Config, prepared: Prepared, new: NewScan) -> Iterator[str]:
    """Raises InputError if no answer comes."""
    if config.judge is None:
        return
    scratch, classes = Scratch(), config.class_index(new.scan.models[0].classes)
    judge, most = judge_for(monitor, config, LocalFolder(scratch.path), ""), min(_ROWS, config.judge.max_rows)
    pool = list(prepared.pool.shards())
    kept = new.lowest["id"][:most].to_pylist()
    key = "judge.column" if config.judge.column else "data.show"
    of_pool = inputs.look_up(pool, config, prepared.files.night, kept, config.judge_columns, key)
    names, cells = _anchors(config, prepared, pool, most)
    labels = [prompt.read(name, classes).label for name in names]
    replies = judge.ask([Question(classes, row) for row in cells or of_pool.values()])
    calls = [prompt.read(reply.text or "", classes) for reply in replies]
    if judge.problem and not any(reply.text for reply in replies):
        raise InputError(f"The judge gave no answer: {judge.problem}.")
    flagged, failed = [call.is_flag for call in calls], sum(not c.readable for c in calls)
    if cells:
        novel = [flag for flag, label in zip(flagged, labels, strict=False) if label == NOVEL_LABEL]
        right = sum(call.label == label != NOVEL_LABEL for call, label in zip(calls, labels, strict=False))
        yield (
            f"Judge: of {phrases.plural(len(calls) - len(novel), 'known anchor')}, it gave {right} their "
            f"class and flagged {sum(flagged) - sum(novel)}."
        ) + (f" Of {phrases.plural(len(novel), 'novel one')}, it flagged {sum(novel)}." if novel else "")
    else:
        yield (
            f"Judge: no anchor has {', '.join(config.judge_columns)}, so it was tried on "
            f"{phrases.plural(len(calls), 'pool row')}, and flagged {sum(flagged)}."
        )
    if failed:
        unused = " A night does not use a judge that mostly fails." if 2 * failed >= len(calls) else ""
        why = f" ({judge.problem})" if judge.problem else ""
        yield f"Warning: the judge gave no readable answer for {failed} of those rows{why}.{unused}"
    if config.judge.url:
        yield _sent(config, new.scan.rows.pool, [reply.tokens for reply in replies if reply.tokens])


def _anchors(
    config: Config, prepared: Prepared, pool: Sequence[Shard], most: int
) -> tuple[list[str], list[dict[str, str]]]:
    """The labels and cells of a few of the newest anchors, if those have the columns that the judge reads."""
    rows = prepared.anchors.rows
    rows = rows[(rows["label"] != GAP) & (rows["id"] != "")]
    rows = rows[rows["age"] == rows["age"].min()]
    novel = rows["label"] == NOVEL_LABEL
    rows = pd.concat([rows[novel][:_NOVEL_ROWS], rows[~novel]])[:most]
    if not len(rows):
        return [], []
    day = prepared.files.night - dt.timedelta(int(rows["age"].min()))
    files = (inputs.inspect(file, config, "anchors") for file in prepared.files.anchors[day])
    in_pool = rows["from_pool"].all() and day == prepared.files.night
    found = {}
    with suppress(InputError):
        shards = pool if in_pool else [Shard(file, file.rows) for file in files]
        found = inputs.look_up(shards, config, day, rows["id"].tolist(), config.judge_columns)
    rows = rows[rows["id"].isin(list(found))]
    return rows["name"].tolist(), [found[name] for name in rows["id"]]


def _sent(config: Config, pool: int, tokens: Sequence[int]) -> str:
    settings = config.judge
    assert settings is not None
    clocked = (1 + MOST_RATE) * planned_ticks(config, 1 / config.policy.window_days)
    usual = min(settings.max_rows, pool, round(poll_rows(config) + clocked))
    cost = f" and {round(usual * sum(tokens) / len(tokens), -2):,.0f} tokens" if tokens else ""
    guide = ", the guide" if config.labeling.guide else ""
    return (
        f"A night sends {settings.url} about {phrases.plural(usual, 'row')}{cost}, and never more than "
        f"{settings.max_rows:,} rows (judge.max_rows). Each call has the class names{guide} and one row's "
        f"{', '.join(config.judge_columns)}, cut to {settings.max_characters:,} characters."
    )
