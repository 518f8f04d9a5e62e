"""Simulated messages with new topics, and samples whose novel rows have names."""

import json
from dataclasses import replace

import numpy as np

from cppol.names import ClassIndex
from cppol.records.cells import NOVEL_LABEL
from cppol.requests.audit_plan import plan_audit
from cppol.topics.shares import audit_share, pooled_share
from tests.estimates import labeled_nights
from tests.monitors import CLASSES, Site, traffic
from tests.summary.simulated import period

NEW = {"crypto": 0.1, "travel": 0.06}
WORDS = {
    "billing": "invoice charge receipt overdue statement amount",
    "delivery": "parcel courier tracking shipped arrive doorstep",
    "login": "password username locked reset signin code",
    "refund": "refund return money back cancel reimburse",
    "warranty": "warranty broken repair defect replace guarantee",
    "crypto": "bitcoin wallet ethereum coins blockchain mining",
    "travel": "flight hotel passport luggage airport booking",
}
FILLERS = "please help today again thanks hello urgent question about still yesterday quickly problem kindly"
TOPICS = ("a", "b", "c")
_INDEX = ClassIndex(["known"], {})


def messages(rng, rows, new=NEW, classes=CLASSES, prefix="row"):
    frame = traffic(rng, rows, sum(new.values()), classes=classes, prefix=prefix)
    if new:
        novel = frame["label"] == "crypto"
        frame.loc[novel, "label"] = rng.choice(
            list(new), novel.sum(), p=np.divide([*new.values()], sum(new.values()))
        )
    words = {label: text.split() for label, text in WORDS.items()}
    texts = [
        " ".join([*rng.permutation(words[one])[:4], *rng.choice(FILLERS.split(), 2)])
        for one in frame["label"]
    ]
    return frame.assign(text=texts)


def site_with_topics(
    folder, pool=1500, new=NEW, sampling="known-only", change=lambda frame: frame, **sections
):
    rng, site = np.random.default_rng(0), Site(folder, sampling, **({"data": {"show": ["text"]}} | sections))
    site.write_anchors(1, change(messages(rng, 600, new if sampling == "random" else {}, prefix="anchor")))
    site.write_pool(1, change(messages(rng, pool, new)))
    return site


def topics_of(site, *args):
    return json.loads(site.command("topics", "--json", *args).out)["topics"]


def named(rows):
    """A novel row's topic follows from its prediction, so topics differ in how the model scores them."""
    topics = np.take([*TOPICS[:1] * 4, *TOPICS[1:2] * 2, TOPICS[2]], rows["predicted"].to_numpy() % 7)
    return rows.assign(name=np.where(rows["label"] == NOVEL_LABEL, topics, ""))


def audit_intervals(rng, table, novel=0.12, rows=4000, size=300, spoil=lambda plan: plan):
    """Each topic's interval and true share, from one audit by risk."""
    return one_audit(rng, named(labeled_nights.traffic(table, rows, novel, rng)), TOPICS, size, spoil)


def one_audit(rng, night, topics, size, spoil=lambda plan: plan):
    pool = labeled_nights.pool_of(night, night["predicted"].max() + 1)
    plan = plan_audit(pool.cells, labeled_nights.NO_PAST, size, int(rng.integers(2**31)))
    audit = labeled_nights.audit_of(pool, spoil(plan), labeled_nights.picked(night, plan), 0.025)
    return [(audit_share(audit, pool, name, _INDEX), (night["name"] == name).mean()) for name in topics]


def week_intervals(rng, model, **traffic):
    """The same from a week of the standing sample."""
    week = period(rng, model, 7, **traffic)
    sample, truth = week.shown(), named(week.truth.frame(slice(None)))["name"]
    sample = replace(sample, rows=named(sample.rows), delta=0.025)
    return [(pooled_share(sample, name, _INDEX, 0), (truth == name).mean()) for name in TOPICS]


def misses(intervals):
    return [not found.lower <= true <= found.upper for found, true in intervals]
