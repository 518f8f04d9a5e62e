"""One simulated night's record."""

import numpy as np
from scipy.special import betainc, betaincinv

from cppol import phrases
from cppol.records.estimates import Estimate, NightEstimates, SegmentEstimates, Span
from cppol.records.night import Record
from cppol.records.rules import RULES

CLASSES = ["card_arrival", "refund_request", "change_pin", "lost_card", "exchange_rate", "top_up_failed"]
POOL = 20_000
ACTIONS = {
    "ok": "Nothing to do.",
    "undecided": "Have the team label the 400 rows of the open audit, and save the sheet in labels/.",
    "breach": "Look at the new classes that the team named, and retrain the model with them.",
}


def estimate(share, labels, **changes):
    def ends(count):
        hits = share * count
        return {
            "lower": betaincinv(hits, count - hits + 1, 0.025),
            "upper": betaincinv(hits + 1, count - hits, 0.975),
        }

    return Estimate(
        estimate=share,
        **ends(1.7 * labels),
        labels=labels,
        guarantee="finite-sample",
        method="betting",
        delta=0.05,
        about="this night's pool",
        labels_only=Span(**ends(labels)),
    ).but(**changes)


def estimates(novel, labels, classes):
    if not labels:
        return NightEstimates()
    figures = {
        "accuracy": estimate(0.94 * (1 - novel), labels),
        "coverage": estimate(0.95 - novel / 2, labels),
    }
    weights = 1 / np.arange(1, len(classes) + 1)
    seconds = estimate(0.5, labels, estimate=41.237, lower=38.0199, upper=44.5001, labels_only=None)
    segment = SegmentEstimates(novel_mass=estimate(novel, labels // 2), **figures)
    return NightEstimates(
        **figures,
        class_shares={
            name: estimate(w / weights.sum() * 0.9, labels) for name, w in zip(classes, weights, strict=True)
        },
        metrics={"handling_seconds": seconds},
        segments={"app": segment, "web": segment},
        epoch={"novel_mass": estimate(novel, 5 * labels, guarantee="time-uniform", about="the epoch so far")},
    )


def rule(name, verdict, limit, own, carried):
    title = RULES[name].title
    if carried:
        basis, reason = "carried", f"Labels of {carried} settled the {title}, and no bound has risen since."
    elif own:
        basis = "none" if verdict == "undecided" else "labels"
        reason = (
            f"{own.labels} labels put the {title} at {phrases.span(own.lower, own.upper)}, "
            f"against a limit of {phrases.limit(limit)}."
        )
    else:
        basis, reason = "none", f"No current labels bound the {title}."
    found = {"verdict": verdict, "limit": limit, "basis": basis, "carried_from": carried, "reason": reason}
    if carried and name == "novel_mass":
        figures = {"labels": 400, "estimate": 0.012, "lower": 0.005, "upper": 0.024}
        found["window"] = {"first": carried, "last": carried, "rows": POOL, **figures}
    return found


def scores(novel):
    edges = np.linspace(0, 1, 41)
    known, strange = np.diff(betainc(0.5, 5, edges)), np.diff(betainc(6, 4, edges))
    pool = POOL * ((1 - novel) * known + novel * strange)
    return {
        "name": "1 − max p",
        "edges": edges.tolist(),
        "calibration": (4800 * known).round().tolist(),
        "pool": pool.round().tolist(),
    }


def record(date, novel, bound, labels, verdict=None, carried=None, limit=0.05, model="v1", classes=CLASSES):
    own, found = estimate(novel, labels) if labels else None, estimates(novel, labels, classes)
    verdict = verdict or ("ok" if own.upper <= limit else "breach" if own.lower > limit else "undecided")
    rules = {"novel_mass": rule("novel_mass", verdict, limit, own, carried)}
    rules["accuracy"] = rule(
        "accuracy", "ok" if labels or carried else "undecided", 0.75, found.accuracy, carried
    )
    marked = int(POOL * (0.02 + 0.6 * novel))
    groups = [
        {"name": name, "rows": 3000, "novel": marked // (2 + 3 * i)} for i, name in enumerate(classes[:20])
    ]
    method = {"method": "exact", "guarantee": "finite-sample", "delta": 0.05, "about": "this night's pool"}
    floor = {"floor": 0.9 - novel, "detection_rate": 0.41, "assumptions": ["known rows do not drift"]}
    return Record(
        date=date,
        model={"name": model, "classes": len(classes), "key": model},
        rows={"pool": POOL, "calibration": 4800, "rejected": 3, "anchors": 200},
        conformal={
            "quantile": 0.31,
            "known": POOL - marked - 900,
            "novel": marked,
            "fallback": 900,
            "alpha": 0.1,
            "sets": "lac",
            "novelty_threshold": 0.4312,
            "set_sizes": {0: marked, 1: POOL - marked - 1500, 2: 1200, 3: 297, min(len(classes) + 3, 700): 3},
            "false_novel": 480,
        },
        novel_mass={
            "label_free": {
                "exact": bound,
                "dkw": bound / 2,
                "mix_robust": min(bound, novel) / 2,
                "sequential": 0,
            },
            "labeled": own,
            "methods": dict.fromkeys(["exact", "dkw", "mix_robust", "sequential"], method),
            "drift": {"p_value": 0.43, "drifted": False},
            "epoch_start": date.replace(day=1),
        },
        estimates=found,
        coverage_floor=floor if labels else None,
        new_classes={"crypto_wallet": 31, "split_bill": 6} if labels else {},
        gathering={"predicted": groups, "segment": [{"name": "app", "rows": 12_000, "novel": marked}]},
        scores=scores(novel),
        checks=[{"name": name, "passed": True} for name in ("ids are unique", "probabilities sum to 1")],
        rejected=[
            {"file": f"pools/{date}/a.parquet", "reason": "NaN", "rows": 3, "examples": ["r17", "r90"]}
        ],
        warnings=(),
        revision=1,
        verdict=verdict,
        reason=rules["novel_mass"]["reason"],
        carried_from=carried,
        rules=rules,
        label_free_method="exact",
        next_action=ACTIONS[verdict],
        requests=(),
    )
