"""Whether a sample is a log of only the best few classes, or of the top one."""

import re
from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np

from cppol.inputs.guess.probabilities import Candidate
from cppol.inputs.guess.sample import Sample, last_name
from cppol.names import loose, undecorated
from cppol.phrases import listed

_PREDICTED = (
    *("predicted", "prediction", "predicted_label", "predicted_class", "predicted_intent", "pred", "y_pred"),
    *("prediction_label", "pred_label", "pred_class", "top_class", "top_label", "top_intent"),
)
_IN_A_POOL = ("intent", "label", "class", "category")  # where no row has a true label
_FIELD = re.compile(r"(?i)\.(\w*name|label)")
_CONFIDENCES = ("confidence", "conf", "score", "probability", "prob", "proba", "logprob")


def guess_partial(
    sample: Sample, taken: set[str], best: Candidate | None, labels: set[str], is_pool: bool
) -> tuple[dict[str, Any], tuple[str, ...], str] | None:
    """Its settings, its columns and a sentence on them. `best` is the likeliest table of probabilities."""
    if best and best.is_top_k:
        settings = {key: value for key, value in best.settings.items() if key != "classes"} | {"top_k": True}
        settings |= {"logits": True} if (best.values < 0).any() else {}
        columns, what = best.columns, f"only each row's best classes, {best.logged.max()} at most"
        names = [best.classes[at] for at in np.nan_to_num(best.values, nan=-np.inf).argmax(axis=1)]
    elif (best and (best.sums_to_one or best.are_logits)) or not (
        predicted := _predicted(sample, labels, is_pool)
    ):
        return None
    else:
        names = sample.labels(predicted)
        likely = [
            name
            for word in _CONFIDENCES
            for name in sample.numeric
            if name not in taken and name != predicted and word in last_name(name).split("_")
        ]
        # Of two classes the top one has at least half, so a smaller number is one fixed class's.
        values = (sample.numeric[name] for name in likely[:1] or sample.numeric)
        if len(set(names) - {""}) <= 2 and any(((it > 0) & (it < 0.5)).any() for it in values):
            return None
        columns = (predicted, *likely[:1])
        settings = dict(zip(("predicted", "confidence"), columns, strict=False))
        settings |= {"logits": True} if likely and np.nanmax(sample.numeric[likely[0]]) <= 0 else {}
        what = f"only the top class, in {predicted!r}, and " + (
            f"its confidence, in {likely[0]!r}" if likely else "no confidence (data.columns.confidence)"
        )
    classes = {loose(name): name for name in sorted(map(undecorated, set(names))) if name}
    ask = (
        f"The log has {what}. List all of the model's classes in data.columns.classes, since a class that "
        f"is left out would count as novel. These rows name {listed(sorted(classes.values()), 20)}."
    )
    return settings, columns, ask


def _predicted(sample: Sample, labels: set[str], is_pool: bool) -> str | None:
    """The first column that holds the anchors' labels; or else one that is named so, and holds no paths."""

    def share(column: str, test: Callable[[str], bool]) -> float:
        words = list(filter(None, sample.labels(column)))
        fractions = column in sample.numeric and np.nansum(sample.numeric[column] % 1)
        return 0 if fractions or not words else sum(map(test, words)) / len(words)

    parents = filter(None, (sample.first((name,)) for name in _PREDICTED + _IN_A_POOL * is_pool))
    named = [
        it
        for name in parents
        for it in sample.columns
        if it == name or _FIELD.fullmatch(it.removeprefix(name))
    ]
    others = [name for name in sample.columns if is_pool and name not in sample.numeric]
    keys = set(map(loose, labels))
    found = chain(
        (name for name in named + others if share(name, lambda it: loose(undecorated(it)) in keys) > 0.5),
        (name for name in named if share(name, lambda it: it.count("/") < 2) > 0.5),
        (name for name in named if share(name, bool)),
    )
    return next(found, None)
