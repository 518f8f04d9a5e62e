"""The labeled table of a replay: the user's own, or the demo's simulated one."""

import datetime as dt
from glob import escape

import numpy as np
import pandas as pd
from scipy.special import softmax

from cppol import inputs
from cppol.anchors.rows import label_codes
from cppol.config import Config
from cppol.errors import InputError
from cppol.limits import MAX_ANCHOR_ROWS
from cppol.names import ClassIndex
from cppol.quality import set_aside as rejects
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.replay.traffic import Table
from cppol.store.folders import split_location

_DEMO_MESSAGES = {
    "balance": "How much is in my account?",
    "card_delivery": "My new card has not come yet",
    "card_lost": "I can't find my card",
    "fees": "What is this charge for?",
    "login": "I can't get into the app",
    "refund": "I want my money back for this order",
    "statement": "Send me last month's statement",
    "transfer": "Move money to my savings",
}
_DEMO_NEW_CLASSES = {"crypto": "Can I buy bitcoin here?", "travel_insurance": "Am I covered abroad?"}


def read_table(location: str, config: Config) -> Table:
    """In any form that anchors may take. Rows with no label are left out."""
    folder, name = split_location(location)
    day, frames = dt.date.max, []
    files = inputs.find_files(folder, escape(name), [day])[day]
    if len(files) != 1:
        raise InputError(f"{location} is not a file. A replay reads one table.")
    source = inputs.inspect(files[0], config, "anchors")
    if not source.classes or (source.rows or 0) > MAX_ANCHOR_ROWS:
        raise InputError(
            f"{location} must have the model's probabilities, and {MAX_ANCHOR_ROWS:,} rows at most."
        )
    shards, bad = inputs.split(source, MAX_ANCHOR_ROWS), []
    for batch in (batch for shard in shards for batch in inputs.read_batches(shard, config, day)):
        assert batch.probabilities is not None
        assert batch.labels is not None
        frame = pd.DataFrame(batch.probabilities.T.copy(), columns=[f"p_{name}" for name in source.classes])
        extra: dict[str, object] = {
            **batch.numbers,
            "id": batch.ids.to_pylist(),
            "label": batch.labels.to_pylist(),
        }
        if config.estimates.segment and batch.segments is not None:
            extra[config.estimates.segment] = batch.segments.to_pylist()
        frames.append(pd.concat([frame, pd.DataFrame(extra)], axis=1))
        bad += rejects.describe(source.file.name, batch.rejected)
    rejects.refuse_if_too_many(bad, sum(map(len, frames)) + rejects.count(bad), config)
    if not frames:
        raise InputError(f"{location} has no rows.")
    rows, index = pd.concat(frames, ignore_index=True), ClassIndex(source.classes, config.labeling.aliases)
    labels = label_codes(rows["label"].tolist(), index, location)
    return Table(rows[labels != GAP].reset_index(drop=True), source.classes, labels[labels != GAP])


def demo_table(rows: int = 20_000) -> Table:
    """A simulated intent classifier. It finds `fees` hard, and has never seen two of the classes."""
    rng, classes = np.random.default_rng(0), tuple(_DEMO_MESSAGES)
    names = np.array([*classes, *_DEMO_NEW_CLASSES])
    truth = rng.choice(len(names), rows, p=[0.1] * len(classes) + [0.15, 0.05])
    known = truth < len(classes)
    logits = rng.normal(size=(rows, len(classes)))
    logits[known, truth[known]] += rng.normal(np.where(names[truth[known]] == "fees", 3.8, 5.5), 1)
    frame = pd.DataFrame(
        softmax(logits, axis=1).astype(np.float32), columns=[f"p_{name}" for name in classes]
    )
    frame = frame.assign(
        label=names[truth], channel=rng.choice(["app", "email", "phone"], rows, p=[0.6, 0.3, 0.1])
    )
    frame["text"] = frame["label"].map(_DEMO_MESSAGES | _DEMO_NEW_CLASSES)
    return Table(frame, classes, np.where(known, truth, NOVEL_LABEL))
