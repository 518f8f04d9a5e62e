"""Simulated messages with new topics, and samples whose novel rows have names."""

import json
from dataclasses import replace

import numpy as np

from cppol.names import ClassIndex
from cppol.records.cells import NOVEL_LABEL
from cppol.topics.shares import of_topic
from tests.monitors import CLASSES, Site, traffic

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
STRAYS = [
    *("careers", "gift_cards", "insurance", "lottery", "mortgage", "newsletter"),
    *("parking", "pensions", "recycling", "sponsoring", "vouchers", "weddings"),
]
FILLERS = "please help today again thanks hello urgent question about still yesterday quickly problem kindly"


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


def with_tail(rng, frame, share=0.01):
    """This share of the rows is of a dozen rare topics, and has texts of its own."""
    stray = rng.random(len(frame)) < share
    frame.loc[stray, "label"] = rng.choice(STRAYS, stray.sum())
    frame.loc[stray, "text"] = [" ".join(rng.choice(FILLERS.split(), 5)) for _ in range(stray.sum())]
    return frame


def site_with_topics(
    folder, pool=1500, new=NEW, sampling="known-only", change=lambda frame: frame, **sections
):
    rng, site = np.random.default_rng(0), Site(folder, sampling, **({"data": {"show": ["text"]}} | sections))
    site.write_anchors(1, change(messages(rng, 600, new if sampling == "random" else {}, prefix="anchor")))
    site.write_pool(1, change(messages(rng, pool, new)))
    return site


def topics_of(site, *args):
    return json.loads(site.command("topics", "--json", *args).out)["topics"]


def topic_shares(period, rows):
    """Each of three topics' interval and true share. A novel row's topic follows from its prediction."""

    def names(label, predicted):
        return np.where(label == NOVEL_LABEL, np.array(list("aaaabbc"), object)[predicted % 7], "")

    samples = [one.with_rows(name=names(one.rows["label"], one.rows["predicted"])) for one in period.samples]
    named, true = replace(period, samples=samples), names(rows.label, rows.predicted)
    return {
        name: (named.share(of_topic(name, ClassIndex(["known"], {}))), np.mean(true == name))
        for name in "abc"
    }
