"""Whether a sample is a log of only the best few classes, or of the top one."""

from typing import Any

import numpy as np

from cppol.inputs.columns import nested
from cppol.inputs.formats.header import listed
from cppol.inputs.guess.probabilities import Candidate, lists_of_names
from cppol.inputs.guess.sample import Sample, last_name

_PREDICTED = (
    *("predicted", "prediction", "predicted_label", "predicted_class", "predicted_intent", "pred", "y_pred"),
    *("prediction_label", "pred_label", "pred_class", "top_class", "top_label", "top_intent"),
)
_IN_A_POOL = ("intent", "intent.name", "label", "class", "category")  # where no row has a true label
_CONFIDENCES = ("confidence", "conf", "score", "probability", "prob", "proba", "logprob")


def guess_partial(
    sample: Sample, taken: set[str], best: Candidate | None, is_pool: bool
) -> tuple[dict[str, Any], tuple[str, ...], str] | None:
    """Its settings, its columns and a sentence on them. `best` is the likeliest table of probabilities."""
    if best and best.sums_to_one:
        return None
    found = _top_k(sample, taken, best)
    if not found and not (best and best.are_logits):
        found = _top_one(sample, taken, is_pool)
    if not found:
        return None
    settings, classes, what = found
    named = (settings.get(key) for key in ("probabilities", "class_names", "predicted", "confidence"))
    columns = tuple(filter(None, named)) or (best.columns if best else ())
    ask = (
        f"The log has {what}. List all of the model's classes in data.columns.classes, since a class that "
        f"is left out would count as novel. These rows name {listed(sorted(classes), 20)}."
    )
    return settings, columns, ask


def _top_k(
    sample: Sample, taken: set[str], best: Candidate | None
) -> tuple[dict[str, Any], list[str], str] | None:
    """Numbers by class, of which each row lacks some, and which add up to 1 at most."""
    found = [(best.settings, list(best.classes), best.values.T)] if best and best.columns[1:] else []
    for name in sorted(sample.columns.keys() - taken - sample.numeric.keys()):
        column = nested.unwrapped(sample.columns[name])
        named = [({"probabilities": name}, column)]
        if width := nested.usual_width(column):
            named = [
                ({"probabilities": name, "class_names": names}, nested.paired(sample.columns[names], column))
                for names in lists_of_names(sample, name, width, taken)
            ]
        for settings, pairs in named:
            classes = [key for key in nested.keys_of(pairs) if key != "nlu_fallback"]
            ignored = {"ignore": ["nlu_fallback"]} if len(classes) < len(nested.keys_of(pairs)) else {}
            if len(classes) > 1:
                found.append(
                    (
                        settings | ignored,
                        classes,
                        nested.by_class(nested.without(pairs, ignored.get("ignore", ())), classes, float)[0],
                    )
                )
    for settings, classes, values in found:
        counts, logarithms = np.isfinite(values).sum(axis=0), bool((values < 0).any())
        shares = np.exp(values.clip(max=9)) if logarithms else values
        short = (counts > 0) & (counts < len(classes)) & (np.nansum(shares, axis=0) < 1.05)
        # In a record such as {"name": …, "confidence": …}, one field has all the numbers.
        if short.mean() > 0.9 and np.isfinite(values).any(axis=1).sum() > counts.max():
            settings = {key: value for key, value in settings.items() if key != "classes"}
            what = f"only each row's best classes, {counts.max()} at most"
            return settings | {"top_k": True} | ({"logits": True} if logarithms else {}), classes, what
    return None


def _top_one(sample: Sample, taken: set[str], is_pool: bool) -> tuple[dict[str, Any], list[str], str] | None:
    named = (sample.first((name,)) for name in _PREDICTED + _IN_A_POOL * is_pool)
    fields = (field for name in named if name for field in (name, f"{name}.name", f"{name}.label"))
    predicted = next(
        (name for name in fields if name in sample.columns and _names_classes(sample, name)), None
    )
    if predicted is None:
        return None
    classes = list(set(sample.labels(predicted)) - {""})
    likely = [
        name
        for word in _CONFIDENCES
        for name in sample.numeric
        if name not in taken and name != predicted and word in last_name(name).split("_")
    ]
    if not likely:
        what = f"only the predicted class, in {predicted!r}, and no confidence (data.columns.confidence)"
        return (
            None
            if _binary(sample, classes, list(sample.numeric))
            else ({"predicted": predicted}, classes, what)
        )
    if _binary(sample, classes, likely[:1]):
        return None
    settings: dict[str, Any] = {"predicted": predicted, "confidence": likely[0]}
    settings |= {"logits": True} if np.nanmax(sample.numeric[likely[0]]) <= 0 else {}
    return settings, classes, f"only the top class, in {predicted!r}, and its confidence, in {likely[0]!r}"


def _names_classes(sample: Sample, column: str) -> bool:
    fractions = column in sample.numeric and np.nansum(sample.numeric[column] % 1)
    return not fractions and any(sample.labels(column))


def _binary(sample: Sample, classes: list[str], columns: list[str]) -> bool:
    """Of two classes the top one has at least half, so a smaller number is one fixed class's."""
    values = (sample.numeric[name] for name in columns)
    return len(classes) <= 2 and any(((it > 0) & (it < 0.5)).any() for it in values)
