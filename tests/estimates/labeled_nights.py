"""Simulated nights whose every row has a known label, as the estimates take them."""

from functools import cache

import numpy as np
import pandas as pd

from cppol.estimates.audit_readings import AuditReader
from cppol.estimates.samples import AnchorSample, AuditSample, Pool
from cppol.records.cells import GAP, KNOWN, NOVEL, NOVEL_LABEL, TRAITS, confidence_bins, risk_bins
from cppol.requests.audit_plan import plan_audit
from tests.real_data import real_table

NO_PAST = pd.DataFrame(columns=[*TRAITS, "label", "covered", "weight"])


def labeled_frame(top, predicted, label, segment=""):
    known = np.sort(1 - top[label >= 0])
    p_values = (len(known) + 1 - np.searchsorted(known, 1 - top)) / (len(known) + 1)
    flagged = p_values < 0.03
    return pd.DataFrame(
        {
            "segment": segment,
            "predicted": predicted,
            "decision": np.where(flagged, NOVEL, KNOWN),
            "confidence_bin": confidence_bins(top),
            "risk_bin": risk_bins(p_values),
            "label": label,
            "covered": 1.0 * np.where(flagged, label == NOVEL_LABEL, label == predicted),
        }
    )


@cache
def simulated_table(classes=10, segments=("",), rows=40_000):
    """Half of the rows are novel, and those are less confident."""
    rng = np.random.default_rng(0)
    novel = rng.random(rows) < 0.5
    top = np.where(novel, rng.beta(2, 2.5, rows), rng.beta(7, 0.6, rows))
    predicted = rng.integers(classes, size=rows)
    label = np.where(rng.random(rows) < top, predicted, (predicted + 1) % classes)
    return labeled_frame(top, predicted, np.where(novel, NOVEL_LABEL, label), rng.choice(segments, rows))


@cache
def public_table(name):
    table = real_table(name)
    probabilities = table.filter(regex="^p_")
    label = pd.Index([column[2:] for column in probabilities]).get_indexer(table["label"].astype(str))
    values = probabilities.to_numpy(np.float64)
    return labeled_frame(values.max(axis=1), values.argmax(axis=1), label)


def traffic(table, rows, novel_share, rng):
    novel = table["label"].to_numpy() == NOVEL_LABEL
    chances = np.where(novel, novel_share / max(novel.sum(), 1), (1 - novel_share) / (~novel).sum())
    return table.iloc[rng.choice(len(table), rows, p=chances)].reset_index(drop=True)


def truths(rows):
    return {
        "novel_mass": (rows["label"] == NOVEL_LABEL).mean(),
        "accuracy": (rows["label"] == rows["predicted"]).mean(),
        "coverage": rows["covered"].mean(),
    }


def traffic_truths(table, novel_share):
    novel = table["label"] == NOVEL_LABEL
    new, old = truths(table[novel]), truths(table[~novel])
    return {rule: novel_share * new[rule] + (1 - novel_share) * old[rule] for rule in old}


def pool_of(rows, classes=10, rejected=0, metric_sums=None):
    cells = rows.groupby(TRAITS).size().rename("rows").reset_index()
    return Pool(cells, tuple(f"c{index}" for index in range(classes)), rejected, metric_sums or {})


def anchors_of(rows, earlier=NO_PAST, delta=0.05, from_pool=False, fitted=0):
    return AnchorSample(rows, earlier, delta, from_pool, len(rows) + len(earlier), fitted)


def picked(rows, plan):
    bins, places = np.array(plan.picks).T
    order = np.argsort(rows["risk_bin"].to_numpy(), kind="stable")
    starts = np.searchsorted(rows["risk_bin"].to_numpy()[order], bins)
    return rows.iloc[order[starts + places]].reset_index(drop=True)


def with_gaps(rows, gaps):
    return rows.assign(
        label=np.where(gaps, GAP, rows["label"]), covered=np.where(gaps, np.nan, rows["covered"])
    )


def audit_of(pool, plan, answers, delta=0.05, removed=0, added=0):
    return AuditSample(plan, pool.cells, answers, delta, removed, added)


def audited(rows, pool, size, seed, past=NO_PAST, delta=0.05, team=lambda answers: answers):
    """The novel mass alone, from a fresh audit of these rows."""
    plan = plan_audit(pool.cells, past, size, seed)
    audit = audit_of(pool, plan, team(picked(rows, plan)), delta)
    reader = AuditReader(audit, pool.cells, np.arange(len(plan.picks)), 0, "")
    return reader.rule("novel_mass").estimates(delta)[0]
